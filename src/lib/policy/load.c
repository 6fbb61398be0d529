/* Follows `extends` to a chain of documents, and applies them and the overrides in order. */
#include "lib/policy/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/merge.h"
#include "lib/policy/shipped.h"
#include "lib/policy/spelling.h"
#include "lib/policy/values.h"

enum {
    MAX_REFERENCES = 100, /* bounds the recursion, and the files that are opened */
    DEFAULT_ASK_TIMEOUT_MS = 2 * 60 * 1000,
    DEFAULT_OUTPUT = 256 << 10
};

/* One document of the chain. */
struct layer {
    struct source source;
    const struct shipped_document *shipped; /* NULL for a file */
    dev_t device;
    ino_t inode;
    bool is_stream; /* a pipe, a socket or a device */
    const struct node *root;
    const struct layer *child; /* the one that first extended it */
    bool complete;             /* all that it extends is in the chain */
};

struct layer_list {
    struct layer **items;
    size_t count;
};

struct policy_loader {
    struct policy *policy;
    struct arena scratch; /* the trees, which the policy does not keep */
    struct layer_list seen, chain;
    size_t references;
};

static int add_policy(struct policy_loader *loader, const char *name, const struct node *at,
                      const struct layer *child, struct error *err);

bool policy_names_a_file(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return strchr(name, '/') || (suffix && (strcmp(suffix, ".yaml") == 0 || strcmp(suffix, ".yml") == 0 ||
                                            strcmp(suffix, ".json") == 0));
}

static int find_shipped(struct policy_loader *loader, struct layer *layer, const char *name,
                        struct error *err)
{
    struct string_list names = {0};
    for (const struct shipped_document *shipped = shipped_policies; shipped->name; shipped++) {
        if (strcmp(name, shipped->name) == 0) {
            layer->source.name = shipped->name;
            layer->source.directory = "/";
            layer->shipped = shipped;
            layer->root = shipped_root(&loader->scratch, shipped);
            return 0;
        }
        LIST_ADD(&loader->scratch, &names, shipped->name);
    }
    error_format(err, 0, "no shipped policy is named '%.80s' (for a file, write ./%.80s)", name, name);
    spelling_suggest(err, name, &names);
    return -1;
}

/* The descriptor that PATH names, or -1. open(2) would fail on a socket or on another user's pipe. */
static int descriptor_named(const char *path)
{
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "/dev/stdin") == 0)
        return 0;
    for (size_t i = 0; i < COUNT(directories); i++) {
        if (strncmp(path, directories[i], strlen(directories[i])) != 0)
            continue;
        const char *digits = path + strlen(directories[i]);
        size_t count = strspn(digits, "0123456789");
        if (count > 0 && count < 10 && !digits[count])
            return (int)strtol(digits, NULL, 10);
    }
    return -1;
}

/* Opens the file NAME, relative to LAYER's current source, and then points that source at the file. */
static int open_file(struct policy_loader *loader, struct layer *layer, const char *name, int *fd,
                     struct error *err)
{
    struct arena *arena = &loader->policy->arena;
    const char *path;
    if (value_resolve_path(&path, name, &layer->source, err) < 0)
        return -1;
    int inherited = descriptor_named(path);
    if (inherited < 0)
        *fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    else
        *fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (*fd < 0 || fstat(*fd, &status) < 0) {
        error_format(err, errno, "open the policy %s", path);
        return error_advise(err, "name a file that you can read, or a shipped policy, such as default");
    }
    layer->device = status.st_dev;
    layer->inode = status.st_ino;
    layer->is_stream = !S_ISREG(status.st_mode);
    layer->source.name = layer->child->root ? path : arena_copy(arena, name);

    /* With its links resolved, so that a leading ".." goes where the kernel would take it. */
    char parent[PATH_MAX], real[PATH_MAX];
    if (inherited < 0) {
        if (!realpath(path_parent(parent, path), real))
            return error_set(err, errno, "resolve %s", parent);
        layer->source.directory = arena_copy(arena, real);
    }
    if (layer->is_stream || status.st_nlink == 0)
        return 0;
    if (inherited >= 0 && !realpath(path, real))
        return error_set(err, errno, "find the file behind %s", path);
    LIST_ADD(arena, &loader->policy->files, inherited < 0 ? path : arena_copy(arena, real));
    return 0;
}

/* One file that is linked into two directories is two policies, since its relative paths differ. */
static const struct layer *find_seen(const struct policy_loader *loader, const struct layer *layer)
{
    for (size_t i = 0; i < loader->seen.count; i++) {
        const struct layer *other = loader->seen.items[i];
        if (other->shipped == layer->shipped && other->device == layer->device &&
            other->inode == layer->inode && strcmp(other->source.directory, layer->source.directory) == 0)
            return other;
    }
    return NULL;
}

static int refuse_cycle(const struct layer *again, const struct layer *child, struct error *err)
{
    AUTO_BUFFER struct buffer names = {0};
    for (const struct layer *layer = child; layer && layer != again; layer = layer->child)
        buffer_printf(&names, "%s <- ", path_name(layer->source.name));
    const char *name = path_name(again->source.name);
    return error_set(err, 0, "a cycle of extends: %s <- %s%s", name, buffer_text(&names), name);
}

static int add_parents(struct policy_loader *loader, const struct layer *layer, struct error *err)
{
    const struct node *extends = node_get(layer->root, "extends");
    if (!extends)
        return add_policy(loader, "default", layer->root, layer, err);
    size_t count = extends->kind == NODE_LIST ? extends->count : 1;
    if (count == 0)
        return node_error(err, layer->source.name, extends, "extends: to start from nothing, write 'none'");
    for (size_t i = 0; i < count; i++) {
        const struct node *parent = extends->kind == NODE_LIST ? extends->items[i].value : extends;
        if (parent->kind != NODE_SCALAR || node_is_null(parent))
            return node_error(
                err, layer->source.name, parent,
                "extends: expected a shipped policy's name, a file, a list of those, or 'none'");
        if (strcmp(parent->text, "none") == 0 && count == 1)
            return 0;
        if (strcmp(parent->text, "none") == 0)
            return node_error(err, layer->source.name, parent, "extends: 'none' stands alone");
        if (add_policy(loader, parent->text, parent, layer, err) < 0)
            return -1;
    }
    return 0;
}

/* Finds the policy NAME, and sets *IS_NEW unless the chain has it already. */
static int locate(struct policy_loader *loader, struct layer *layer, const char *name, int *fd, bool *is_new,
                  struct error *err)
{
    if (++loader->references > MAX_REFERENCES)
        return error_set(err, 0, "more than %d policies are named in one chain", MAX_REFERENCES);
    bool is_file = policy_names_a_file(name);
    if (is_file && open_file(loader, layer, name, fd, err) < 0)
        return -1;
    if (!is_file && find_shipped(loader, layer, name, err) < 0)
        return -1;
    const struct layer *earlier = find_seen(loader, layer);
    *is_new = !earlier;
    return earlier && !earlier->complete ? refuse_cycle(earlier, layer->child, err) : 0;
}

/* Adds NAME to the chain, after all that it extends. CHILD names it at AT, which is NULL for the caller. */
static int add_policy(struct policy_loader *loader, const char *name, const struct node *at,
                      const struct layer *child, struct error *err)
{
    struct layer *layer = arena_alloc(&loader->scratch, sizeof *layer);
    *layer = (struct layer){.source = child->source, .child = child};
    AUTO_FD int fd = -1;
    bool is_new;
    if (locate(loader, layer, name, &fd, &is_new, err) < 0)
        return at ? node_context(err, child->source.name, at) : -1;
    if (!is_new)
        return 0;

    if (!layer->shipped && document_read(&layer->root, &loader->scratch, layer->source.name, fd, err) < 0)
        return -1;
    fd_close(&fd);
    /* `-p <(generator)` is empty when the generator fails. Treating that as `default` would fail open. */
    if (layer->is_stream && node_is_null(layer->root))
        return error_set(err, 0, "%s gave no policy; for one that changes nothing, send {}",
                         layer->source.name);
    LIST_ADD(&loader->scratch, &loader->seen, layer);
    if (add_parents(loader, layer, err) < 0)
        return -1;
    layer->complete = true;
    LIST_ADD(&loader->scratch, &loader->chain, layer);
    return 0;
}

/* `default` is usually implicit. Applied where it is first reached, it could undo a stricter policy. */
static void move_default_first(struct layer_list *chain)
{
    for (size_t i = 0; i < chain->count; i++) {
        struct layer *layer = chain->items[i];
        if (layer->shipped && strcmp(layer->shipped->name, "default") == 0) {
            memmove(chain->items + 1, chain->items, i * sizeof(struct layer *));
            chain->items[0] = layer;
        }
    }
}

static int add_inline(struct policy_loader *loader, const struct inline_policy *given, const char *home,
                      struct error *err)
{
    struct arena *arena = &loader->policy->arena;
    struct layer *layer = arena_alloc(&loader->scratch, sizeof *layer);
    *layer = (struct layer){.source = {arena, arena_copy(arena, given->name), given->directory, home},
                            .root = given->root};
    if ((loader->chain.count == 0 || node_get(given->root, "extends")) && add_parents(loader, layer, err) < 0)
        return -1;
    LIST_ADD(&loader->scratch, &loader->chain, layer);
    return 0;
}

static int load(struct policy_loader *loader, const struct string_list *names,
                const struct policy_request *request, struct error *err)
{
    struct policy *policy = loader->policy;
    struct layer caller = {.source = {&policy->arena, "", request->cwd, request->home}};
    for (size_t i = 0; i < names->count; i++)
        if (add_policy(loader, names->items[i], NULL, &caller, err) < 0)
            return -1;
    for (size_t i = 0; i < request->inlined.count; i++)
        if (add_inline(loader, &request->inlined.items[i], request->home, err) < 0)
            return -1;
    move_default_first(&loader->chain);
    for (size_t i = 0; i < loader->chain.count; i++)
        if (merge_document(policy, loader->chain.items[i]->root, &loader->chain.items[i]->source, err) < 0)
            return -1;
    for (size_t i = 0; i < request->overrides.count; i++) {
        const struct override *override = &request->overrides.items[i];
        caller.source.name = arena_copy(&policy->arena, override->flag);
        if (merge_override(policy, override->key, override->value, &caller.source, err) < 0)
            return -1;
    }
    return 0;
}

int policy_load(struct policy *out, const struct policy_request *request, struct error *err)
{
    *out = (struct policy){.limits = {.wall_ms = request->wall_ms ? request->wall_ms : UNLIMITED,
                                      .cpu_ms = UNLIMITED,
                                      .millicpus = UNLIMITED,
                                      .memory = UNLIMITED,
                                      .processes = UNLIMITED,
                                      .open_files = UNLIMITED,
                                      .disk = UNLIMITED,
                                      .output = DEFAULT_OUTPUT}};
    out->ask_timeout_ms = DEFAULT_ASK_TIMEOUT_MS;
    struct string_list only_default = {(const char *[]){"default"}, 1};
    const struct string_list *names =
        request->names.count || request->inlined.count ? &request->names : &only_default;
    AUTO_BUFFER struct buffer name = {0};
    for (size_t i = 0; i < names->count; i++)
        buffer_printf(&name, "%s%s", i ? "+" : "", names->items[i]);
    out->name = arena_copy(&out->arena, buffer_text(&name));

    struct policy_loader loader = {.policy = out};
    int status = load(&loader, names, request, err);
    arena_free(&loader.scratch);
    return status;
}

void policy_free(struct policy *policy)
{
    arena_free(&policy->arena);
    *policy = (struct policy){0};
}
