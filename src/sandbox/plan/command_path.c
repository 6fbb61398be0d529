/* The tool's PATH: the caller's without what the jail lacks, with a notice where that changes a command. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/inherit.h"
#include "sandbox/plan/update.h"

enum {
    MAX_PROGRAMS = 2000 /* looked at in one directory */
};

static bool is_visible(const struct planner *planner, const char *entry, const struct host_path *found)
{
    const struct plan *plan = planner->plan;
    if (plan_hides(plan, entry) || plan_hides(plan, found->path))
        return false;
    if (planner->has_fixed_mounts && !found->error && !inherit_has_links(plan, found))
        return plan_mount_at(plan, entry)->kind == MOUNT_KEPT_HOME;
    /* The tool may yet make a missing one, as `pip install --user` does. */
    return found->error || mount_is_grant(plan_mount_at(plan, found->path)) ||
           plan_mount_at(plan, entry)->kind == MOUNT_KEPT_HOME;
}

static bool has_program(struct arena *arena, const struct string_list *directories, size_t first, size_t end,
                        const char *name)
{
    for (size_t i = first; i < end; i++)
        if (directories->items[i][0] == '/' &&
            access(path_join(arena, directories->items[i], name), X_OK) == 0)
            return true;
    return false;
}

/* Adds notices for DIRECTORY, which is left out of PATH, and came after the first POSITION of KEPT. */
static void explain_withheld(struct planner *planner, const struct host_path *directory,
                             const struct string_list *kept, size_t position)
{
    struct plan *plan = planner->plan;
    AUTO_ARENA struct arena arena = {0};
    AUTO_DIR DIR *entries = fd_open_directory(AT_FDCWD, directory->path);
    const char *reason = inherit_refusal(planner, directory);
    bool is_late = !reason && planner->has_fixed_mounts && !planner->request->client_environment;
    if (!reason && planner->request->policy->inherit.path)
        reason =
            is_late ? "the session began without it" : "a service takes only installations from a client";
    const struct dirent *entry;
    for (size_t seen = 0; entries && seen < MAX_PROGRAMS && (entry = fd_next_entry(entries)); seen++) {
        const char *name = entry->d_name, *path = path_join(&arena, directory->path, name);
        struct stat status;
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || access(path, X_OK) < 0 ||
            has_program(&arena, kept, 0, position, name))
            continue;
        bool shadows = has_program(&arena, kept, position, kept->count, name);
        bool named = command_runs(&planner->command, name);
        /* Without `inherit.path` the omission is intended, so report only what the command itself runs. */
        if (!named && !(shadows && reason))
            continue;
        const char *fix = PLAN_RESTART_HINT;
        if (!is_late || !reason)
            fix = arena_printf(&arena, "allow it with --read %s", text_shell_word(&arena, path));
        notices_printf(&plan->notices, "not_visible", path,
                       "%s is %s in the jail, which lacks %s of your PATH%s%s; %s", name,
                       shadows ? "another program" : "not found", directory->path, reason ? ": " : "",
                       reason ? reason : "", fix);
    }
}

/* Granting one program creates its directory in the jail, with only that program in it. */
static bool holds_grant(const struct plan *plan, const char *directory)
{
    char parent[PATH_MAX];
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = &plan->mounts.items[i];
        if (mount_is_grant(mount) && mount->type == S_IFREG &&
            !strcmp(path_parent(parent, mount->path), directory))
            return true;
    }
    return false;
}

const char *command_path_plan(struct planner *planner, const char *callers)
{
    struct arena *arena = &planner->plan->arena;
    struct string_list kept = {0};
    char *rest = callers && *callers ? arena_copy(arena, callers) : NULL;
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        if (entry[0] != '/') {
            LIST_ADD(arena, &kept, entry);
            continue;
        }
        const char *clean = path_clean(arena_copy(arena, entry));
        struct host_path found = host_locate(&planner->host, entry);
        bool visible = is_visible(planner, clean, &found), partly = holds_grant(planner->plan, found.path);
        if (visible || partly)
            LIST_ADD(arena, &kept, entry);
        if (!visible && !found.error && !plan_hides(planner->plan, found.path))
            LIST_ADD(arena, &planner->withheld_entries, (struct withheld_entry){found, kept.count});
    }
    planner->path_entries = kept;

    AUTO_BUFFER struct buffer path = {0};
    for (size_t i = 0; i < kept.count; i++)
        buffer_printf(&path, "%s%s", i ? ":" : "", kept.items[i]);
    return path.length ? arena_copy(arena, path.data) : "/usr/local/bin:/usr/bin:/bin";
}

void command_path_explain(struct planner *planner)
{
    for (size_t i = 0; i < planner->withheld_entries.count; i++) {
        const struct withheld_entry *entry = &planner->withheld_entries.items[i];
        explain_withheld(planner, &entry->found, &planner->path_entries, entry->position);
    }
}
