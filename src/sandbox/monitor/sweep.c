/* Checks, once the jail is dead, whether protected names that were absent have been created. */
#include "sandbox/monitor/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"

void sweep_log_write(struct violations *log, const char *path, const char *rule, const char *hint)
{
    struct finding finding;
    finding_set(&finding, BOUNDARY_FILESYSTEM, "write", path, rule, hint);
    violations_add(log, &finding);
}

void sweep_report_appeared(struct notices *notices, const char *path)
{
    notices_printf(notices, "appeared", path,
                   "%s appeared during the call, and the tool was not seen to make it; if it is not yours, "
                   "look before you run it",
                   path);
}

static const char appeared[] = "it appeared during the call, and is left in place: look before you run it";
static const char closed[] = "it was closed during the call, and may hold a protected name: look into it";

static void report(const struct sweep *sweep, const char *path, const struct rule *rule, const char *hint)
{
    char parent[PATH_MAX];
    bool was_moved_in = touched_has(sweep->touched, path_parent(parent, path));
    /* A reviewed name that was moved in is taken out, and held. */
    if (plan_mask_at(sweep->plan, path) || plan_pin_at(sweep->plan, path) || (was_moved_in && rule->reviews))
        return;
    if (was_moved_in || !sweep->was_watched || sweep->touched->has_unread_call || hint == closed)
        sweep_log_write(sweep->log, path, rule->key, hint);
    /* The host goes on working while a session's server runs. */
    else if (!sweep->plan->origin ||
             !touched_is_born_later(sweep->touched, sweep->touched->files->host_root, path))
        sweep_report_appeared(sweep->notices, path);
}

/* Whether it is only the mount point that another call has made for a reviewed name. */
static bool is_placeholder(const struct absent_name *absent_name, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (!absent_name->rule->reviews)
        return false;
    const char *path = path_join(&arena, absent_name->source, name);
    /* It may have gone again since it was seen. */
    return placeholder_is(AT_FDCWD, path) || (lstat(path, &status) < 0 && errno == ENOENT);
}

/* This follows whatever links the tool left, since a program on the host would too. */
static void check_absent_name(const struct sweep *sweep, const struct absent_name *absent_name)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (glob_is_literal(absent_name->name, strcspn(absent_name->name, "/"))) {
        const char *name = arena_copy_n(&arena, absent_name->name, strcspn(absent_name->name, "/"));
        bool exists = lstat(path_join(&arena, absent_name->source, name), &status) == 0;
        if (exists && !is_placeholder(absent_name, name))
            report(sweep, path_join(&arena, absent_name->path, name), absent_name->rule, appeared);
        else if (!exists && errno == EACCES)
            report(sweep, absent_name->path, absent_name->rule, closed);
        return;
    }
    AUTO_DIR DIR *directory = opendir(absent_name->source);
    if (!directory && errno == EACCES)
        report(sweep, absent_name->path, absent_name->rule, closed);
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));)
        if (glob_match_name(absent_name->name, entry->d_name) && !is_placeholder(absent_name, entry->d_name))
            report(sweep, path_join(&arena, absent_name->path, entry->d_name), absent_name->rule, appeared);
}

void sweep_absent_names(const struct sweep *sweep)
{
    const struct plan *plan = sweep->plan;
    if (sweep->was_watched && !sweep->touched->last_change)
        return;
    for (size_t i = 0; i < plan->absent_names.count; i++) {
        AUTO_ARENA struct arena arena = {0};
        const struct absent_name *name = &plan->absent_names.items[i];
        if (!plan_mount_at(plan, name->path)->staged &&
            !string_list_has(&sweep->checked, path_join(&arena, name->path, name->name)))
            check_absent_name(sweep, name);
    }
}
