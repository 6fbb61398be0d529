/* Decodes and checks the supervisor's two messages. jail/message.c writes the fields in the same order. */
#include "sandbox/init/spec.h"

#include <string.h>
#include <sys/socket.h>

#include "lib/base/path.h"

/* After the first fault every read gives zero or an empty blob, so only the end result needs a test. */
struct spec_reader {
    struct arena *arena;
    const char *next;
    size_t left;
    const char *fault; /* or NULL */
};

static bool require(struct spec_reader *reader, bool holds, const char *fault)
{
    if (!holds && !reader->fault)
        reader->fault = fault;
    return !reader->fault;
}

static uint64_t read_number(struct spec_reader *reader, uint64_t largest)
{
    uint64_t number;
    if (!require(reader, reader->left >= sizeof number, "it is cut short"))
        return 0;
    memcpy(&number, reader->next, sizeof number);
    reader->next += sizeof number;
    reader->left -= sizeof number;
    return require(reader, number <= largest, "a number is out of range") ? number : 0;
}

static bool read_flag(struct spec_reader *reader)
{
    return read_number(reader, 1);
}

/* Each item starts with a number, so a count cannot claim more memory than a multiple of the message's. */
static size_t read_count(struct spec_reader *reader)
{
    return read_number(reader, reader->left / sizeof(uint64_t));
}

static const char *read_blob(struct spec_reader *reader, size_t *length)
{
    size_t claimed = read_number(reader, SIZE_MAX);
    const char *blob = reader->next;
    *length = 0;
    if (!require(reader, claimed < reader->left && !blob[claimed], "a blob has no end"))
        return "";
    reader->next += claimed + 1;
    reader->left -= claimed + 1;
    *length = claimed;
    return blob;
}

static void read_exactly(struct spec_reader *reader, void *out, size_t size)
{
    size_t length;
    const char *blob = read_blob(reader, &length);
    if (require(reader, length == size, "a blob has the wrong size"))
        memcpy(out, blob, size);
}

static const char *read_text(struct spec_reader *reader)
{
    size_t length;
    const char *text = read_blob(reader, &length);
    require(reader, strlen(text) == length, "a text holds a NUL");
    return text;
}

static const char *read_optional_text(struct spec_reader *reader)
{
    return read_flag(reader) ? read_text(reader) : NULL;
}

/* False for "", "." and "..". */
static bool is_plain_name(const char *name, size_t length)
{
    return length > 2 || strncmp(name, "..", length) != 0;
}

static const char *read_name(struct spec_reader *reader)
{
    const char *name = read_text(reader);
    require(reader, is_plain_name(name, strlen(name)) && !strchr(name, '/'), "a file name is not plain");
    return name;
}

static const char *read_path(struct spec_reader *reader)
{
    const char *path = read_text(reader);
    if (!require(reader, path[0] == '/' && strlen(path) < PATH_MAX, "a path is relative or too long"))
        return "/";
    for (const char *slash = path; path[1] && slash; slash = strchr(slash + 1, '/'))
        require(reader, is_plain_name(slash + 1, strcspn(slash + 1, "/")), "a path is not clean");
    return path;
}

static void read_mount(struct spec_reader *reader, struct mount_spec *mount)
{
    mount->path = read_path(reader);
    mount->kind = (enum init_mount_kind)read_number(reader, INIT_MOUNT_KINDS - 1);
    mount->source = read_blob(reader, &mount->source_length);
    require(reader, mount->kind == INIT_MOUNT_FILE || strlen(mount->source) == mount->source_length,
            "a mount's source holds a NUL");
    mount->scratch_name = read_name(reader);
    mount->type = (mode_t)read_number(reader, S_IFMT);
    require(reader, !(mount->type & ~(mode_t)S_IFMT), "a file type has other bits");
    mount->device = read_number(reader, UINT64_MAX);
    mount->inode = read_number(reader, UINT64_MAX);
    mount->writable = read_flag(reader);
    mount->allows_devices = read_flag(reader);
    mount->owner_only = read_flag(reader);
    mount->optional = read_flag(reader);
    mount->make_point = read_flag(reader);
    mount->landlock_rights = read_number(reader, UINT64_MAX);
}

static void read_mounts(struct spec_reader *reader, struct jail_spec *spec)
{
    spec->mount_count = read_count(reader);
    spec->mounts = arena_alloc(reader->arena, spec->mount_count * sizeof *spec->mounts);
    for (size_t i = 0; i < spec->mount_count; i++) {
        struct mount_spec *mount = &spec->mounts[i];
        read_mount(reader, mount);
        require(reader, mount->kind != INIT_MOUNT_STAGED || spec->layers, "a staged mount has no layers");
        require(reader, !(mount->landlock_rights & ~spec->landlock_handled), "a right is not handled");
    }
    require(reader,
            spec->mount_count && !spec->mounts[0].path[1] && spec->mounts[0].kind == INIT_MOUNT_SKELETON,
            "the first mount is not the root");
}

static void read_masks(struct spec_reader *reader, struct mask_specs *masks)
{
    masks->count = read_count(reader);
    masks->items = arena_alloc(reader->arena, masks->count * sizeof *masks->items);
    for (size_t i = 0; i < masks->count; i++) {
        struct mask_spec *mask = &masks->items[i];
        mask->path = read_path(reader);
        mask->key = read_text(reader);
        mask->hides = read_flag(reader);
        mask->copy = read_optional_text(reader);
        if (mask->copy)
            mask->copy_name = read_name(reader);
        require(reader, i == 0 || path_compare(mask[-1].path, mask->path) <= 0, "a list is not sorted");
    }
}

static void read_address(struct spec_reader *reader, struct address_spec *address)
{
    bool is_ipv6 = read_flag(reader);
    address->family = is_ipv6 ? AF_INET6 : AF_INET;
    read_exactly(reader, address->bytes, is_ipv6 ? 16 : 4);
}

static void read_network(struct spec_reader *reader, struct network_spec *network)
{
    network->route_count = read_count(reader);
    network->routes = arena_alloc(reader->arena, network->route_count * sizeof *network->routes);
    for (size_t i = 0; i < network->route_count; i++) {
        struct route_spec *route = &network->routes[i];
        read_address(reader, &route->address);
        route->prefix_length = (uint8_t)read_number(reader, route->address.family == AF_INET6 ? 128 : 32);
    }
    network->socket_count = read_count(reader);
    network->sockets = arena_alloc(reader->arena, network->socket_count * sizeof *network->sockets);
    for (size_t i = 0; i < network->socket_count; i++) {
        struct socket_spec *socket = &network->sockets[i];
        socket->kind = (enum init_socket_kind)read_number(reader, INIT_SOCKET_KINDS - 1);
        read_address(reader, &socket->address);
        socket->port = (uint16_t)read_number(reader, UINT16_MAX);
    }
}

static int finish(struct spec_reader *reader, struct error *err)
{
    if (require(reader, reader->left == 0, "bytes follow its end"))
        return 0;
    return error_set(err, 0, "the supervisor's message is malformed: %s", reader->fault);
}

int spec_decode_jail(struct jail_spec *out, struct arena *arena, const char *bytes, size_t length,
                     struct error *err)
{
    struct spec_reader *reader = &(struct spec_reader){.arena = arena, .next = bytes, .left = length};
    out->hostname = read_text(reader);
    out->workdir = read_path(reader);
    out->layers = read_optional_text(reader);
    out->kept_home = read_optional_text(reader);
    out->scratch_size = read_number(reader, UINT64_MAX);
    out->workdir_read_only = read_flag(reader);
    out->serves_pairs = read_flag(reader);
    out->serves_review = read_flag(reader);
    out->landlock_handled = read_number(reader, UINT64_MAX);
    out->landlock_scoped = read_number(reader, UINT64_MAX);
    read_mounts(reader, out);
    read_masks(reader, &out->masks);
    read_masks(reader, &out->pins);
    read_network(reader, &out->network);
    out->is_session = read_flag(reader);
    return finish(reader, err);
}

int spec_decode_update(struct update_spec *out, struct arena *arena, const char *bytes, size_t length,
                       struct error *err)
{
    struct spec_reader *reader = &(struct spec_reader){.arena = arena, .next = bytes, .left = length};
    read_masks(reader, &out->masks);
    read_masks(reader, &out->pins);
    read_masks(reader, &out->stricter);
    read_masks(reader, &out->stale);
    return finish(reader, err);
}

/* The list ends with NULL. */
static char **read_texts(struct spec_reader *reader)
{
    size_t count = read_count(reader);
    char **texts = arena_alloc(reader->arena, (count + 1) * sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = (char *)read_text(reader);
    return texts;
}

/* A copy, since a blob is not aligned. The kernel verifies the instructions. */
static struct sock_fprog read_bpf(struct spec_reader *reader)
{
    size_t length;
    const char *blob = read_blob(reader, &length);
    size_t count = length / sizeof(struct sock_filter);
    if (!require(reader, length % sizeof(struct sock_filter) == 0 && count <= BPF_MAXINSNS,
                 "a filter has the wrong size"))
        return (struct sock_fprog){0};
    return (struct sock_fprog){(unsigned short)count,
                               memcpy(arena_alloc(reader->arena, length), blob, length)};
}

static void read_filter(struct spec_reader *reader, struct filter_spec *filter)
{
    filter->allowlist = read_bpf(reader);
    filter->rules = read_bpf(reader);
    require(reader, filter->rules.len > 0, "the filter has no rules");
    filter->listens = read_flag(reader);
    filter->fallback = read_bpf(reader);
    filter->listener_need = read_optional_text(reader);
}

static void read_program(struct spec_reader *reader, struct command_spec *out)
{
    out->argv = read_texts(reader);
    require(reader, out->argv[0] != NULL, "the command is empty");
    out->environment = read_texts(reader);
    out->cwd = read_text(reader);
    for (size_t i = 0; i < COUNT(out->has_stream); i++)
        out->has_stream[i] = read_flag(reader);
    out->processes = read_number(reader, UINT64_MAX);
    out->open_files = read_number(reader, UINT64_MAX);
}

static void read_terminal(struct spec_reader *reader, struct command_spec *out)
{
    out->terminal = NULL;
    if (read_flag(reader)) {
        out->terminal = arena_alloc(reader->arena, sizeof *out->terminal);
        read_exactly(reader, out->terminal, sizeof *out->terminal);
    }
}

static void read_confinement(struct spec_reader *reader, struct command_spec *out)
{
    out->fixed_addresses = read_flag(reader);
    read_filter(reader, &out->filter);
}

static void require_outputs(struct spec_reader *reader, const struct command_spec *spec)
{
    /* Otherwise the tool would get init's own, which are the caller's. */
    require(reader, spec->terminal || (spec->has_stream[1] && spec->has_stream[2]), "an output is missing");
}

int spec_decode_command(struct command_spec *out, struct arena *arena, const char *bytes, size_t length,
                        struct error *err)
{
    struct spec_reader *reader = &(struct spec_reader){.arena = arena, .next = bytes, .left = length};
    read_program(reader, out);
    read_terminal(reader, out);
    require_outputs(reader, out);
    read_confinement(reader, out);
    return finish(reader, err);
}

int spec_decode_confinement(struct command_spec *out, struct arena *arena, const char *bytes, size_t length,
                            struct error *err)
{
    struct spec_reader *reader = &(struct spec_reader){.arena = arena, .next = bytes, .left = length};
    read_terminal(reader, out);
    read_confinement(reader, out);
    return finish(reader, err);
}

int spec_decode_program(struct command_spec *out, struct arena *arena, const char *bytes, size_t length,
                        struct error *err)
{
    struct spec_reader *reader = &(struct spec_reader){.arena = arena, .next = bytes, .left = length};
    read_program(reader, out);
    require_outputs(reader, out);
    return finish(reader, err);
}
