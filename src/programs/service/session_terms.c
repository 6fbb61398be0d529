/* What is fixed at a session's start. */
#include "programs/service/session_terms.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sha2.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/rpc/codes.h"
#include "sandbox/staging/dac_override.h"
#include "sandbox/staging/files.h"

static bool is_open(const char *method)
{
    return strcmp(method, "session_open") == 0;
}

/* One with '..' stays as it is, for request_build_session to refuse. */
static json_t *absolute_workdir(const struct service_config *config, const char *given)
{
    AUTO_ARENA struct arena arena = {0};
    char *path = path_join(&arena, config->root, given);
    bool is_plain = strlen(path) < PATH_MAX && !strstr(arena_printf(&arena, "%s/", path), "/../");
    return text_json(is_plain ? path_clean(path) : path);
}

static void copy_member(json_t *to, json_t *from, const char *name)
{
    json_object_set(to, name, json_object_get(from, name));
}

/* A call's `env` and `wall_time` are its own, even if it is the first. */
static void take_from_call(json_t *terms, json_t *params)
{
    json_t *limits = json_copy(json_object_get(params, "limits"));
    json_object_del(limits, "wall_time");
    json_object_set_new(terms, "limits", limits);
    copy_member(terms, params, "caller_env");
}

json_t *terms_choose(const struct service_config *config, const char *method, json_t *params,
                     json_t *previous)
{
    const char *policy =
        request_policy_name(json_object_get(params, "policy") || !previous ? params : previous);
    json_t *terms = json_pack("{ss so}", "policy", policy, "workdir",
                              absolute_workdir(config, member_text(params, "workdir")));
    if (!is_open(method))
        take_from_call(terms, params);
    if (member_is(previous, "policy", policy)) {
        json_object_del(terms, "limits");
        copy_member(terms, previous, "limits");
        copy_member(terms, previous, "env");
        copy_member(terms, previous, "labels");
    }
    if (!json_object_get(terms, "caller_env"))
        copy_member(terms, previous, "caller_env");
    if (!json_object_get(params, "workdir"))
        copy_member(terms, previous, "workdir");
    if (member_is(previous, "workdir", member_text(terms, "workdir")))
        copy_member(terms, previous, "fresh_inode");
    static const char *const opened[] = {"limits", "env", "caller_env", "labels"};
    for (size_t i = 0; is_open(method) && i < COUNT(opened); i++)
        copy_member(terms, params, opened[i]);
    return terms;
}

static bool asks_for_other(json_t *terms, json_t *params, const char *name)
{
    json_t *asked = json_object_get(params, name);
    return json_object_size(asked) && !json_equal(asked, json_object_get(terms, name));
}

int terms_check(const struct service_config *config, const char *name, json_t *terms, const char *method,
                json_t *params, struct error *err)
{
    static const char advice[] = "close it first, or name another session";
    const char *policy = member_string(params, "policy"), *workdir = member_string(params, "workdir");
    AUTO_JSON json_t *absolute = workdir ? absolute_workdir(config, workdir) : NULL;
    if (policy && !member_is(terms, "policy", policy))
        return rpc_error(err, RPC_NOT_PERMITTED, "the session %s has the policy '%s', and not '%.80s'; %s",
                         name, member_text(terms, "policy"), policy, advice);
    if ((absolute && !json_equal(absolute, json_object_get(terms, "workdir"))) ||
        (member_is_true(params, "fresh_workdir") && !terms_have_fresh_workdir(terms)))
        return rpc_error(err, RPC_NOT_PERMITTED, "the session %s has another workdir, %s; %s", name,
                         member_text(terms, "workdir"), advice);
    if (is_open(method) && (asks_for_other(terms, params, "limits") || asks_for_other(terms, params, "env")))
        return rpc_error(err, RPC_NOT_PERMITTED, "the session %s was started with other %s; %s", name,
                         asks_for_other(terms, params, "env") ? "variables" : "limits", advice);
    return 0;
}

static void hash_sorted(SHA2_CTX *hash, struct string_list paths)
{
    PATH_SORT(paths);
    for (size_t i = 0; i < paths.count; i++)
        if (i == 0 || strcmp(paths.items[i - 1], paths.items[i]) != 0)
            SHA256Update(hash, (const uint8_t *)paths.items[i], strlen(paths.items[i]) + 1);
    SHA256Update(hash, (const uint8_t *)"", 1);
}

void terms_digest_boundary(char out[POLICY_SHA256_SIZE], const struct service_config *config,
                           const json_t *terms)
{
    const struct catalog_entry *entry = catalog_find(&config->catalog, request_policy_name(terms));
    *out = '\0';
    if (!entry)
        return;
    AUTO_ARENA struct arena arena = {0};
    struct string_list own = request_own_files(&arena, config), exposed = {0};
    /* No jail sees the directory of --policies, so a policy that is added there changes nothing. */
    for (size_t i = 0; i < own.count; i++) {
        bool is_hidden = false;
        for (size_t j = 0; j < config->hidden.count; j++)
            is_hidden |= path_within(own.items[i], config->hidden.items[j]);
        char real[PATH_MAX];
        if (!is_hidden || !realpath(own.items[i], real) || strcmp(real, own.items[i]) != 0)
            LIST_ADD(&arena, &exposed, own.items[i]);
    }
    SHA2_CTX hash;
    SHA256Init(&hash);
    policy_sha256(out, &entry->policy);
    SHA256Update(&hash, (const uint8_t *)out, POLICY_SHA256_SIZE);
    SHA256Update(&hash, &(uint8_t){entry->has_default_wall_time}, 1);
    hash_sorted(&hash, exposed);
    hash_sorted(&hash, request_secret_files(&arena, config));
    SHA256End(&hash, out);
}

static int open_root(const struct service_config *config)
{
    return fd_open(AT_FDCWD, config->root, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

int terms_make_workdir(json_t *terms, const struct service_config *config, const char *id, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = arena_printf(&arena, "session-%s", id);
    AUTO_FD int root = open_root(config);
    struct stat status;
    if (root < 0 || mkdirat(root, name, 0777) < 0 || fstatat(root, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        error_format(err, errno, "fresh_workdir: make a directory in %s", config->root);
        return rpc_classify(err, RPC_INTERNAL);
    }
    json_object_update_new(terms,
                           json_pack("{so sI}", "workdir", text_json(path_join(&arena, config->root, name)),
                                     "fresh_inode", (json_int_t)status.st_ino));
    return 0;
}

bool terms_have_fresh_workdir(const json_t *terms)
{
    return json_object_get(terms, "fresh_inode") != NULL;
}

int terms_remove_workdir(const json_t *terms, const struct service_config *config, struct error *err)
{
    const char *path = member_text(terms, "workdir"), *name = path_name(path);
    char parent[PATH_MAX];
    if (strcmp(path_parent(parent, path), config->root) != 0)
        return error_set(err, 0, "%s was made under another --root, so it stays", path);
    /* For the directories that a tool has made read-only. */
    if (dac_override_acquire(err) < 0)
        return -1;
    AUTO_FD int root = open_root(config);
    struct stat status;
    if (root < 0 || fstatat(root, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "remove %s", path);
    if ((json_int_t)status.st_ino != json_integer_value(json_object_get(terms, "fresh_inode")))
        return error_set(err, 0, "%s is no longer the directory that the service made, so it stays", path);
    return files_remove(root, name, err);
}
