/* Compares where a run's tools can write with where its program and its ledger lie. */
#include "programs/flow/tamper_check.h"

#include <errno.h>
#include <glob.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "programs/flow/code_paths.h"
#include "programs/flow/program.h"
#include "sandbox/plan/host.h"

/* PATHS is an array of paths, or one, or neither. */
static void add_writable(struct host *host, const json_t *paths)
{
    if (json_is_string(paths))
        LIST_ADD(host->arena, &host->writable, host_locate(host, json_string_value(paths)).path);
    for (size_t i = 0; i < json_array_size(paths); i++)
        add_writable(host, json_array_get(paths, i));
}

/* A call may name any policy, and any workdir beneath the root. The caller closes OUT's `root`. */
static int find_writable(struct host *out, struct arena *arena, const json_t *service, struct error *err)
{
    struct caller caller;
    if (caller_identify(&caller, arena, err) < 0 || host_open(out, arena, &caller, "/", NULL, err) < 0)
        return -1;
    out->writable = (struct string_list){0};
    add_writable(out, json_object_get(service, "root"));
    json_t *policies = json_object_get(service, "policies");
    for (void *at = json_object_iter(policies); at; at = json_object_iter_next(policies, at)) {
        const json_t *policy = json_object_iter_value(at),
                     *filesystem = json_object_get(policy, "filesystem");
        const json_t *patterns = json_object_get(filesystem, "write_if_present");
        add_writable(out, json_object_get(policy, "home"));
        add_writable(out, json_object_get(filesystem, "write"));
        for (size_t i = 0; i < json_array_size(patterns); i++) {
            struct string_list matches = host_expand(out, json_string_value(json_array_get(patterns, i)));
            for (size_t j = 0; j < matches.count; j++)
                LIST_ADD(arena, &out->writable, host_locate(out, matches.items[j]).path);
        }
    }
    return 0;
}

/* Closes HOST. Fails if a path could not be examined, since that is not known to be safe. */
static int finish(struct host *host, int status, struct error *err)
{
    fd_close(&host->root);
    if (status < 0 || !host->fatal->code)
        return status;
    *err = *host->fatal;
    return -1;
}

/* The writable directory that contains FOUND, or a symbolic link that leads to it; or NULL. */
static const char *writable_on_way(const struct host *host, const struct host_path *found)
{
    const char *writable = host_writable_above(host, found->path);
    for (size_t i = 0; !writable && i < found->links.count; i++)
        writable = host_writable_above(host, found->links.items[i].path);
    return writable;
}

/* A workdir named "code" beside the script would be imported in place of Python's own module. */
static int check_packages(const struct host *host, const char *directory, struct error *err)
{
    char parent[PATH_MAX];
    for (size_t i = 0; i < host->writable.count; i++) {
        const char *writable = host->writable.items[i];
        if (strcmp(path_parent(parent, writable), directory) != 0)
            continue;
        glob_t matches = {0};
        int code =
            glob(path_join(host->arena, glob_escape(host->arena, writable), "__init__.*"), 0, NULL, &matches);
        globfree(&matches);
        if (code != GLOB_NOMATCH)
            return error_set(err, 0,
                             "tools can write in %s, whose __init__ file makes it a package that the program "
                             "could import; keep the program in a directory of its own",
                             writable);
    }
    return 0;
}

static int check_path(const struct host *host, const struct code_path *code, struct error *err)
{
    struct host_path found = host_locate(host, code->path);
    const char *writable = writable_on_way(host, &found);
    if (!writable && code->has_packages)
        return check_packages(host, found.path, err);
    if (!writable)
        return 0;
    char *shown = arena_copy(host->arena, code->path);
    path_clean(shown);
    return error_set(err, 0,
                     "%s %s; tools can write in %s, and what they leave there would run outside any jail; %s",
                     code->subject, shown, writable, code->advice);
}

static bool is_document(const char *path)
{
    return glob_match("*.md", path_name(path)) || glob_match("*.txt", path_name(path));
}

int tamper_check_program(const json_t *first, const json_t *service, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct host host;
    if (find_writable(&host, &arena, service, err) < 0)
        return -1;
    add_writable(&host, json_object_get(first, "workdir"));
    add_writable(&host, json_object_get(first, "earlier_workdirs"));
    struct code_paths paths =
        code_paths_find(&arena, program_words(first, &arena), member_text(first, "workdir"));
    /* Any program may be an interpreter that is not known as one. */
    const json_t *files = json_object_get(first, "program_files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        if (!is_document(path))
            LIST_ADD(&arena, &paths,
                     (struct code_path){path, "the program's command names",
                                        "keep that elsewhere, or give it as stdin if it is only data",
                                        false});
    }
    int status = 0;
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        status = check_path(&host, &paths.items[i], err);
    if (status < 0)
        err->code = TAMPER_CHECK_REFUSED;
    return finish(&host, status, err);
}

static bool is_hidden(const json_t *service, const char *path)
{
    const json_t *hidden = json_object_get(service, "hidden");
    for (size_t i = 0; i < json_array_size(hidden); i++)
        if (path_within(path, json_string_value(json_array_get(hidden, i))))
            return true;
    return false;
}

int tamper_check_ledger(const struct run_dir *run_dir, const json_t *service, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct host host;
    struct string_list files = {0};
    if (find_writable(&host, &arena, service, err) < 0)
        return -1;
    run_dir_list_private(&files, run_dir, &arena);
    int status = 0;
    for (size_t i = 0; status == 0 && i < files.count; i++)
        if (host_writable_above(&host, files.items[i]) && !is_hidden(service, files.items[i]))
            status = error_set(err, 0,
                               "the service's tools can write %s, which says what a resume runs; start the "
                               "service with --hide for the ledger's directory",
                               files.items[i]);
    return finish(&host, status, err);
}
