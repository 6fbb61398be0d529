/* Inspects the host for `learn`. */
#include "programs/tooljail/learn/host_scan.h"

#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"

enum {
    MAX_ENTRIES = 100000
};

static void add_real(struct host_scan *scan, struct string_list *patterns, const char *path)
{
    struct arena *arena = scan->host.arena;
    const char *pattern = glob_escape(arena, host_locate(&scan->host, path).path);
    LIST_ADD(arena, patterns, pattern);
}

/* ~/.ssh or ~/.bashrc may be a link into a directory of dotfiles, which the tool can name directly. */
static void deny_link_targets(struct host_scan *scan, const struct policy *shipped)
{
    struct denylist *denylist = &scan->denylist;
    struct string_list patterns = {0};
    denylist_list_read_only(&patterns, denylist);
    for (size_t i = 0; i < patterns.count; i++) {
        glob_t matches = {0};
        if (!strstr(patterns.items[i], "**") && glob(patterns.items[i], GLOB_NOSORT, NULL, &matches) == 0)
            for (size_t j = 0; j < matches.gl_pathc; j++)
                add_real(scan, &denylist->read_only, matches.gl_pathv[j]);
        globfree(&matches);
    }
    for (size_t i = 0, count = denylist->hidden.count; i < count; i++)
        if (glob_is_literal(denylist->hidden.items[i], strlen(denylist->hidden.items[i])))
            add_real(scan, &denylist->hidden, denylist->hidden.items[i]);
    for (size_t i = 0; i < shipped->workdir.protect.count; i++)
        add_real(scan, &denylist->read_only,
                 path_join(denylist->arena, denylist->home, shipped->workdir.protect.items[i].text));
    for (size_t i = 0; i < shipped->workdir.review.count; i++)
        add_real(scan, &denylist->read_only,
                 path_join(denylist->arena, denylist->home, shipped->workdir.review.items[i].text));
}

static void deny_path_directories(struct host_scan *scan)
{
    const char *path = getenv("PATH");
    char *rest = arena_copy(scan->host.arena, path ? path : "");
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (directory[0] == '/')
            add_real(scan, &scan->denylist.read_only, directory);
}

/* A grant is mounted over the staged layer, so what is written there would be real. */
static int check_workdir_is_untouched(const struct host *host, struct error *err)
{
    for (size_t i = 1; i < host->writable.count; i++)
        if (path_within(host->writable.items[i], host->writable.items[0]))
            return error_set(err, 0,
                             "the policy lets the tool write %s, and learning must change nothing in the "
                             "workdir; learn without that grant",
                             host->writable.items[i]);
    return 0;
}

static struct path_info stat_path(void *owner, const char *path)
{
    const struct host_scan *scan = owner;
    struct host_path found = host_locate(&scan->host, path);
    struct error ignored;
    bool planted = host_check_links(&scan->host, &found, true, &ignored) < 0;
    return (struct path_info){.real = found.path,
                              .type = found.status.st_mode & S_IFMT,
                              .denial = planted ? "a jail could have made a symbolic link on its way" : NULL};
}

static const char *check_entry(const struct denylist *denylist, const FTSENT *entry, bool writes)
{
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS ||
        entry->fts_pathlen >= PATH_MAX)
        return "it cannot be checked";
    /* A read-only mount stops neither connect(2) nor a write into a pipe. */
    if (entry->fts_info == FTS_DEFAULT)
        return "it is a socket, a pipe or a device";
    return denylist_check_entry(denylist, entry->fts_path, writes);
}

/* Links are not followed: a grant does not reach what they lead to. */
static const char *search(void *owner, const char *directory, bool writes)
{
    const struct denylist *denylist = &((const struct host_scan *)owner)->denylist;
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return "it cannot be checked";
    const char *reason = NULL;
    size_t count = 0;
    for (const FTSENT *entry; !reason && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DP)
            continue;
        if (++count > MAX_ENTRIES)
            reason = "it holds too many files to check";
        else if ((reason = check_entry(denylist, entry, writes)))
            reason = arena_printf(denylist->arena, "it holds %s, and %s", entry->fts_path, reason);
    }
    fts_close(walk);
    return reason;
}

int host_scan_open(struct host_scan *out, struct arena *arena, const struct caller *caller,
                   const char *workdir, const struct policy *base, struct error *err)
{
    if (host_open(&out->host, arena, caller, workdir, base, err) < 0)
        return -1;
    out->denylist =
        (struct denylist){.arena = arena, .home = caller->real_home, .workdir = out->host.writable.items[0]};
    out->queries = (struct path_queries){stat_path, search, out};
    /* The default's lists hold even where the base does not extend it. */
    struct policy shipped;
    int status = policy_load(&shipped, &(struct policy_request){.home = caller->real_home, .cwd = "/"}, err);
    denylist_add_policy(&out->denylist, &shipped);
    denylist_add_policy(&out->denylist, base);
    deny_link_targets(out, &shipped);
    policy_free(&shipped);
    add_real(out, &out->denylist.hidden, caller->state);
    deny_path_directories(out);
    return status < 0 ? -1 : check_workdir_is_untouched(&out->host, err);
}
