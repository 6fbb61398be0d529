/* Loads a policy, and adapts it to the test host. */
#include "programs/test/test_policy.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/document.h"
#include "programs/test/fixtures.h"
#include "sandbox/limits/own_limits.h"

enum {
    DEFAULT_WALL_MS = 60 * 1000
};

/* The descriptor that a policy's NAME stands for, or -1. */
static int descriptor_of(const char *name)
{
    char directory[PATH_MAX], *end;
    if (strcmp(name, "/dev/stdin") == 0)
        return STDIN_FILENO;
    if (!path_within(name, "/dev/fd") && !path_within(name, "/proc/self/fd"))
        return -1;
    long number = strtol(path_name(name), &end, 10);
    if (*end || end == path_name(name) || strcmp(path_name(path_parent(directory, name)), "fd") != 0)
        return -1;
    return (int)number;
}

static int keep(const char *name, int fd, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    const struct node *root;
    if (buffer_read(&text, fd, DOCUMENT_MAX_BYTES) < 0)
        return error_set(err, errno, "read the policy %s", name);
    if (document_parse(&root, &arena, name, buffer_text(&text), text.length, err) < 0)
        return -1;
    /* The loader refuses this of a pipe, whose writer has probably failed, but would take it of a file. */
    if (node_is_null(root))
        return error_set(err, 0, "%s gave no policy; for one that changes nothing, send {}", name);
    AUTO_FD int copy = fd_from_bytes("policy", text.data, text.length);
    if (copy < 0 || dup2(copy, fd) < 0)
        return error_set(err, errno, "keep the policy %s", name);
    return 0;
}

int test_policy_keep_pipes(const struct string_list *names, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        int fd = descriptor_of(names->items[i]);
        if (fd >= 0 && lseek(fd, 0, SEEK_CUR) != 0 && keep(names->items[i], fd, err) < 0)
            return -1;
    }
    return 0;
}

void test_policy_rewind_pipes(const struct string_list *names)
{
    for (size_t i = 0; i < names->count; i++) {
        int fd = descriptor_of(names->items[i]);
        if (fd >= 0)
            lseek(fd, 0, SEEK_SET);
    }
}

static const struct node *extending(struct arena *arena, const struct node *name)
{
    static const struct node key = {.kind = NODE_SCALAR, .text = "extends"};
    struct node *map = arena_alloc(arena, sizeof *map);
    *map = (struct node){.kind = NODE_MAP, .line = name->line, .column = name->column, .text = ""};
    LIST_ADD(arena, map, (struct node_item){&key, name});
    return map;
}

static int refuse_input(const struct suite_reader *reader, const struct node *node, struct error *err)
{
    const char *text;
    for (size_t i = 0; i < node->count; i++)
        if (refuse_input(reader, node->items[i].value, err) < 0)
            return -1;
    return node->kind == NODE_SCALAR ? reader_text(&text, reader, node, err) : 0;
}

int test_policy_add(struct policy_request *request, const struct suite_reader *reader,
                    const struct node *node, struct error *err)
{
    for (size_t i = 0; i < reader_count(node); i++) {
        const struct node *item = reader_item(node, i);
        if (refuse_input(reader, item, err) < 0)
            return -1;
        const struct node *root = item->kind == NODE_MAP ? item : extending(reader->arena, item);
        LIST_ADD(reader->arena, &request->inlined,
                 (struct inline_policy){root, reader->name, reader->directory});
    }
    return 0;
}

static void add_home_grants(struct test_policy *out, struct arena *arena, const struct entry_list *grants,
                            const char *real_home)
{
    for (size_t i = 0; i < grants->count; i++) {
        const char *path = grants->items[i].text;
        struct stat status;
        if (!path_within(path, TEST_HOST_HOME))
            continue;
        bool is_file =
            stat(arena_printf(arena, "%s%s", real_home, path + strlen(TEST_HOST_HOME)), &status) == 0 &&
            !S_ISDIR(status.st_mode);
        LIST_ADD(arena, &out->home_grants, arena_printf(arena, "%s%s", path, is_file ? "" : "/"));
    }
}

/* What the real home has, the test host's must have too, or a grant that exposes it would look harmless. */
static void add_present_home_grants(struct test_policy *out, struct arena *arena,
                                    const struct entry_list *offers, const char *real_home)
{
    for (size_t i = 0; i < offers->count; i++) {
        const char *pattern = offers->items[i].text;
        glob_t found = {0};
        if (!path_within(pattern, TEST_HOST_HOME))
            continue;
        pattern =
            arena_printf(arena, "%s%s", glob_escape(arena, real_home), pattern + strlen(TEST_HOST_HOME));
        /* With GLOB_MARK, a directory ends in a slash. */
        if (glob(pattern, GLOB_MARK, NULL, &found) == 0)
            for (size_t j = 0; j < found.gl_pathc; j++)
                LIST_ADD(arena, &out->home_grants,
                         arena_printf(arena, "%s%s", TEST_HOST_HOME, found.gl_pathv[j] + strlen(real_home)));
        globfree(&found);
    }
}

/*
 * No real secret or kept home enters a test host. Nor a proxy: being unreachable, it would hide open ports.
 */
static const char *adapted_text(struct arena *arena, const struct policy *policy)
{
    AUTO_JSON json_t *json = policy_to_json(policy);
    const char *name;
    json_t *secret;
    json_object_foreach (json_object_get(json, "secrets"), name, secret) {
        json_object_del(secret, "from_file");
        json_object_set_new(secret, "from_env", json_string(CANARY_SECRET_VARIABLE));
    }
    if (policy->home && !path_within(policy->home, TEST_HOST_ROOT))
        json_object_set_new(json, "home", json_string(TEST_HOST_KEPT_HOME));
    json_object_set_new(json_object_get(json, "network"), "proxy", json_string("none"));
    /* Nobody says yes, so this too commits nothing; but the change stays, to be searched for tokens. */
    if (policy->workdir.commit == COMMIT_NEVER)
        json_object_set_new(json_object_get(json, "workdir"), "commit", json_string("ask"));
    AUTO_BUFFER struct buffer text = {0};
    text_add_json_line(&text, json);
    return arena_copy(arena, buffer_text(&text));
}

int test_policy_load(const struct test_policy **out, struct arena *arena, struct policy_request request,
                     const char *real_home, struct error *err)
{
    request.home = TEST_HOST_HOME;
    request.wall_ms = DEFAULT_WALL_MS;
    request.overrides =
        (struct override_list){&(struct override){"the probe", "filesystem.read", TEST_HOST_BIN}, 1};
    __attribute__((cleanup(policy_free))) struct policy policy;
    test_policy_rewind_pipes(&request.names);
    if (policy_load(&policy, &request, err) < 0)
        return -1;
    struct test_policy *adapted = arena_alloc(arena, sizeof *adapted);
    adapted->text = adapted_text(arena, &policy);
    adapted->wall_ms = policy.limits.wall_ms;
    adapted->scratch = policy.workdir.mode == WORKDIR_SCRATCH;
    adapted->staged = policy.workdir.mode == WORKDIR_STAGED;
    adapted->needs_cgroup = policy.require & REQUIRE_CGROUP;
    adapted->wants_cgroup = own_limits_want_cgroup(&policy.limits);
    adapted->limits_cpus = policy.limits.millicpus != UNLIMITED;
    add_home_grants(adapted, arena, &policy.filesystem.read, real_home);
    add_home_grants(adapted, arena, &policy.filesystem.write, real_home);
    add_present_home_grants(adapted, arena, &policy.filesystem.write_if_present, real_home);
    add_present_home_grants(adapted, arena, &policy.filesystem.overlay, real_home);
    if (policy.home && path_within(policy.home, TEST_HOST_HOME))
        LIST_ADD(arena, &adapted->home_grants, arena_printf(arena, "%s/", policy.home));
    for (size_t i = 0; i < policy.env.pass.count; i++)
        LIST_ADD(arena, &adapted->pass, arena_copy(arena, policy.env.pass.items[i].text));
    *out = adapted;
    return 0;
}
