/* What the tripwire's file system holds, and which of the names that it lacks are news. */
#include "sandbox/monitor/lower_layer.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/init/protocol.h"

enum {
    NODE_EMPTY_FILE = FUSE_ROOT_ID + 1,
    NODE_EMPTY_DIRECTORY,
    NODE_FIRST_DIRECTORY,
    MOST_DIRECTORIES = 100000,
    MOST_ABSENT = 32 /* to look for more would cost a call more than forgetting does */
};

/* Hold the lock for these four. */
static const struct lower_directory *find_path(const struct lower_layer *layer, const char *key)
{
    const json_t *index = json_object_get(layer->indices, key);
    return index ? &layer->directories.items[json_integer_value(index)] : NULL;
}

static const struct lower_directory *find_node(const struct lower_layer *layer, uint64_t node)
{
    uint64_t index = node - NODE_FIRST_DIRECTORY;
    return index < layer->directories.count ? &layer->directories.items[index] : NULL;
}

static void add_directory(struct lower_layer *layer, struct lower_directory directory)
{
    json_int_t index = (json_int_t)layer->directories.count;
    directory.path = arena_copy(&layer->arena, directory.path);
    directory.upper = arena_copy(&layer->arena, directory.upper);
    LIST_ADD(&layer->arena, &layer->directories, directory);
    member_put(&layer->indices, directory.path, json_integer(index));
    if (directory.is_top)
        member_put(&layer->indices, directory.upper, json_integer(index));
}

/* With those above it, up to the top of its mount. */
static void add_path(struct lower_layer *layer, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    char *above = arena_copy(&arena, path);
    const struct lower_directory *known;
    while (!(known = find_path(layer, above)))
        path_to_parent(above);
    size_t done = strlen(above), start = done == 1 ? 0 : done;
    const char *upper = known->upper;
    while (path[done]) {
        done += 1 + strcspn(path + done + 1, "/");
        const char *next = arena_copy_n(&arena, path, done);
        add_directory(
            layer, (struct lower_directory){next, arena_printf(&arena, "%s%s", upper, next + start), false});
    }
}

static bool is_own(const struct mount *mount)
{
    return mount->kind == MOUNT_SKELETON || mount->kind == MOUNT_SCRATCH;
}

void lower_layer_init(struct lower_layer *out, const struct classifier *files, int own)
{
    const struct plan *plan = files->plan;
    *out = (struct lower_layer){
        .host.host_root = files->host_root, .own = own, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < plan->hidden.count; i++)
        LIST_ADD(&out->arena, &out->hidden, arena_copy(&out->arena, plan->hidden.items[i]->pattern));
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = &plan->mounts.items[i];
        char parent[PATH_MAX], name[32];
        if (i && is_own(plan_mount_at(plan, path_parent(parent, mount->path))))
            add_path(out, parent);
        if (is_own(mount))
            add_directory(out, (struct lower_directory){mount->path, plan_scratch_name(name, mount), true});
    }
}

bool lower_layer_guards(const struct lower_layer *layer, const char *path)
{
    for (size_t i = 0; i < layer->hidden.count; i++)
        if (path_within(layer->hidden.items[i], path) || glob_match_tree(layer->hidden.items[i], path))
            return true;
    return false;
}

/* overlayfs asks about a directory of the upper layer too, and any error but ENOENT would make that vanish.
 */
static bool upper_lacks(const struct lower_layer *layer, const char *upper)
{
    AUTO_FD int found = resolve_open(layer->own, upper);
    return found < 0 && errno == ENOENT;
}

static struct lower_answer answer_directory(const struct fuse_request *request, uint64_t node)
{
    return (struct lower_answer){
        .reply = fuse_reply_file(request, (struct fuse_file){node, S_IFDIR | 0755, false})};
}

/* The kernel checks a mask's mode at each use, and so tells of that. */
static struct lower_answer answer_mask(const struct fuse_request *request, uint64_t node)
{
    struct fuse_file file = {node, node == NODE_EMPTY_FILE ? S_IFREG : S_IFDIR, true};
    return (struct lower_answer){.reply = fuse_reply_file(request, file), .is_news = true};
}

void lower_layer_note_absent(struct lower_layer *layer, const char *path)
{
    pthread_mutex_lock(&layer->lock);
    if (json_object_size(layer->absent) < MOST_ABSENT)
        member_put(&layer->absent, path, json_true());
    else
        layer->has_lost_track = true;
    pthread_mutex_unlock(&layer->lock);
}

json_t *lower_layer_list_absent(struct lower_layer *layer)
{
    pthread_mutex_lock(&layer->lock);
    json_t *copy = json_copy(layer->absent);
    pthread_mutex_unlock(&layer->lock);
    return copy;
}

void lower_layer_drop_absent(struct lower_layer *layer, const char *path)
{
    pthread_mutex_lock(&layer->lock);
    if (path) {
        json_object_del(layer->absent, path);
    } else {
        json_object_clear(layer->absent);
        layer->has_lost_track = false;
    }
    pthread_mutex_unlock(&layer->lock);
}

static struct lower_answer look_up(struct lower_layer *layer, const struct fuse_request *request)
{
    AUTO_ARENA struct arena arena = {0};
    struct lower_answer absent = {.reply = fuse_reply_code(request, ENOENT)};
    bool is_top = request->header.nodeid == FUSE_ROOT_ID;
    if (is_top && strcmp(request->name, INIT_EMPTY_FILE) == 0)
        return answer_mask(request, NODE_EMPTY_FILE);
    if (is_top && strcmp(request->name, INIT_EMPTY_DIRECTORY) == 0)
        return answer_mask(request, NODE_EMPTY_DIRECTORY);

    pthread_mutex_lock(&layer->lock);
    const struct lower_directory *parent = find_node(layer, request->header.nodeid);
    const char *path = parent ? path_join(&arena, parent->path, request->name) : request->name;
    const char *upper = parent ? path_join(&arena, parent->upper, request->name) : NULL;
    const struct lower_directory *found = find_path(layer, path);
    uint64_t node = 0;
    if (found && (is_top || (parent && !found->is_top)))
        node = NODE_FIRST_DIRECTORY + (uint64_t)(found - layer->directories.items);
    absent.is_cleared = json_object_get(layer->cleared, path) != NULL;
    pthread_mutex_unlock(&layer->lock);

    if (node)
        return answer_directory(request, node);
    if (!upper || strlen(path) >= PATH_MAX || !upper_lacks(layer, upper))
        return absent;
    absent.is_news = absent.is_miss =
        lower_layer_guards(layer, path) || classify_host_type(&layer->host, path, true);
    memcpy(absent.absent, path, strlen(path) + 1);
    return absent;
}

struct lower_answer lower_layer_answer(struct lower_layer *layer, const struct fuse_request *request)
{
    uint64_t node = request->header.nodeid;
    switch (request->header.opcode) {
    case FUSE_LOOKUP:
        return request->name ? look_up(layer, request)
                             : (struct lower_answer){.reply = fuse_reply_code(request, ENOENT)};
    case FUSE_GETATTR:
        if (node == NODE_EMPTY_FILE || node == NODE_EMPTY_DIRECTORY)
            return answer_mask(request, node);
        return answer_directory(request, node);
    default:
        return (struct lower_answer){.reply = fuse_reply_other(request),
                                     .is_news = request->header.opcode == FUSE_OPENDIR};
    }
}

void lower_layer_clear(struct lower_layer *layer, const char *path)
{
    pthread_mutex_lock(&layer->lock);
    member_put(&layer->cleared, path, json_true());
    pthread_mutex_unlock(&layer->lock);
}

bool lower_layer_is_cleared(struct lower_layer *layer, const char *path)
{
    pthread_mutex_lock(&layer->lock);
    bool is_cleared = json_object_get(layer->cleared, path) != NULL;
    pthread_mutex_unlock(&layer->lock);
    return is_cleared;
}

int lower_layer_open_upper(struct lower_layer *layer, const char *path, int flags)
{
    AUTO_ARENA struct arena arena = {0};
    char above[PATH_MAX];
    pthread_mutex_lock(&layer->lock);
    const struct lower_directory *parent = find_path(layer, path_parent(above, path));
    const char *upper = parent ? path_join(&arena, parent->upper, path_name(path)) : NULL;
    pthread_mutex_unlock(&layer->lock);
    return upper ? fd_open(layer->own, upper, flags, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS) : -1;
}

bool lower_layer_add_directory(struct lower_layer *layer, const char *path)
{
    pthread_mutex_lock(&layer->lock);
    bool has_room = layer->directories.count < MOST_DIRECTORIES;
    if (has_room)
        add_path(layer, path);
    pthread_mutex_unlock(&layer->lock);
    return has_room;
}

void lower_layer_remove_directory(struct lower_layer *layer, const char *path, bool is_empty)
{
    const char *key;
    json_t *index;
    void *next;
    pthread_mutex_lock(&layer->lock);
    json_object_del(layer->indices, path);
    json_object_foreach_safe(is_empty ? NULL : layer->indices, next, key, index)
    {
        if (path_within(key, path) && !layer->directories.items[json_integer_value(index)].is_top)
            json_object_del(layer->indices, key);
    }
    pthread_mutex_unlock(&layer->lock);
    lower_layer_clear(layer, path);
}

bool lower_layer_has(struct lower_layer *layer, const char *path)
{
    pthread_mutex_lock(&layer->lock);
    bool has = find_path(layer, path) != NULL;
    pthread_mutex_unlock(&layer->lock);
    return has;
}

void lower_layer_free(struct lower_layer *layer)
{
    json_decref(layer->indices);
    json_decref(layer->cleared);
    json_decref(layer->absent);
    arena_free(&layer->arena);
}
