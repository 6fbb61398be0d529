/* A request to the tripwire: its reply is for that request and fits, and no name outside the plan is ever
 * there. */
#include "fuzz.h"

#include <string.h>

#include "lib/base/path.h"
#include "sandbox/monitor/lower_layer.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
mode_t __wrap_classify_host_type(const struct classifier *classifier, const char *path, bool keep_last);
int __wrap_resolve_open(int root, const char *path);

/* The host has the names that start with an h. No name leads out of its directory. */
mode_t __wrap_classify_host_type(const struct classifier *classifier, const char *path, bool keep_last)
{
    char clean[PATH_MAX];
    (void)classifier, (void)keep_last;
    CHECK(strlen(path) < sizeof clean);
    fuzz_check_same(path, path_clean(memcpy(clean, path, strlen(path) + 1)));
    return path_name(path)[0] == 'h' ? S_IFREG : 0;
}

int __wrap_resolve_open(int root, const char *path)
{
    (void)root;
    CHECK(path[0] != '/' && !strstr(path, "/../"));
    return error_errno(ENOENT);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void check_answer(const struct fuse_request *request, const struct lower_answer *answer)
{
    static const char *const present[] = {"0", "1", "a", "b", "file", "directory"};
    const struct fuse_out_header *header = &answer->reply.header;
    CHECK(header->len <= sizeof answer->reply);
    CHECK(!header->len || header->unique == request->header.unique);
    CHECK(!header->error || (header->error < 0 && header->len == sizeof *header));
    CHECK(!answer->is_miss || (answer->is_news && header->error == -ENOENT));
    if (request->header.opcode == FUSE_LOOKUP && !header->error)
        CHECK(string_list_has(STRING_LIST(present), request->name));
}

bool fuzz_one(const char *bytes, size_t length)
{
    struct mount mounts[] = {{.path = "/", .kind = MOUNT_SKELETON},
                             {.path = "/a/home", .kind = MOUNT_SCRATCH, .number = 1},
                             {.path = "/a/home/b/work", .kind = MOUNT_WRITE, .number = 2}};
    const struct rule *hidden[] = {&(struct rule){.hides = true, .pattern = "/a/home/.ssh"}};
    struct plan plan = {.mounts = {mounts, COUNT(mounts)}, .hidden = {hidden, COUNT(hidden)}};
    struct fuse_request request;
    struct lower_layer layer;
    if (!fuse_parse(&request, bytes, length))
        return false;
    lower_layer_init(&layer, &(struct classifier){.plan = &plan, .host_root = -1}, -1);
    struct lower_answer answer = lower_layer_answer(&layer, &request);
    check_answer(&request, &answer);
    lower_layer_free(&layer);
    return true;
}
