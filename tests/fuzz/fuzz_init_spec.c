/* Init's two messages: in one that is taken, every text lies within the message, and every path is clean. */
#include "fuzz.h"

#include <string.h>

#include "lib/base/path.h"
#include "sandbox/init/spec.h"

struct input {
    const char *bytes;
    size_t length;
};

static void check_text(struct input input, const char *text)
{
    CHECK(text >= input.bytes && text + strlen(text) < input.bytes + input.length);
}

static void check_path(struct input input, const char *path)
{
    char clean[PATH_MAX];
    check_text(input, path);
    CHECK(strlen(path) < sizeof clean);
    path_clean(memcpy(clean, path, strlen(path) + 1));
    fuzz_check_same(path, clean);
}

static void check_masks(struct input input, const struct mask_specs *masks)
{
    for (const struct mask_spec *mask = masks->items; mask < masks->items + masks->count; mask++) {
        check_path(input, mask->path);
        check_text(input, mask->key);
        CHECK(!mask->copy || !strchr(mask->copy_name, '/'));
    }
}

static void check_jail(struct input input, const struct jail_spec *spec)
{
    check_text(input, spec->hostname);
    check_path(input, spec->workdir);
    CHECK(spec->mount_count > 0);
    for (const struct mount_spec *mount = spec->mounts; mount < spec->mounts + spec->mount_count; mount++) {
        check_path(input, mount->path);
        check_text(input, mount->source + mount->source_length);
        CHECK(mount->kind < INIT_MOUNT_KINDS && !strchr(mount->scratch_name, '/'));
    }
    check_masks(input, &spec->masks);
    check_masks(input, &spec->pins);
    for (size_t i = 0; i < spec->network.socket_count; i++)
        CHECK(spec->network.sockets[i].kind < INIT_SOCKET_KINDS);
}

static void check_command(struct input input, const struct command_spec *spec)
{
    CHECK(spec->argv[0] && spec->filter.rules.len > 0 && spec->filter.rules.len <= BPF_MAXINSNS);
    for (char **word = spec->argv; *word; word++)
        check_text(input, *word);
    for (char **variable = spec->environment; *variable; variable++)
        check_text(input, *variable);
    check_text(input, spec->cwd);
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    struct jail_spec jail;
    struct command_spec command;
    struct error err;
    bool is_jail = spec_decode_jail(&jail, &arena, bytes, length, &err) == 0;
    bool is_command = spec_decode_command(&command, &arena, bytes, length, &err) == 0;
    if (is_jail)
        check_jail((struct input){bytes, length}, &jail);
    if (is_command)
        check_command((struct input){bytes, length}, &command);
    /* A session sends a command in two halves. */
    struct command_spec halves = {0};
    bool is_half = spec_decode_confinement(&halves, &arena, bytes, length, &err) == 0;
    CHECK(!is_half || halves.filter.rules.len > 0);
    if (spec_decode_program(&halves, &arena, bytes, length, &err) == 0)
        check_text((struct input){bytes, length}, halves.argv[0]);
    return is_jail || is_command || is_half;
}
