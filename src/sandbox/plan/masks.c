/* Turns what `hide` and `protect` match into masks, pins and absent names, where the jail can see it. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/review.h"
#include "sandbox/plan/search.h"

static const struct rule kernel_setting = {.key = "built-in",
                                           .hint = "the kernel's settings are never writable"};
static const struct rule kernel_secret = {
    .hides = true, .key = "built-in", .hint = "what the kernel shows only to root is never readable"};
static const struct rule mount_point = {.key = "built-in", .hint = "a grant is mounted beneath it"};
static const struct rule inner_read_grant = {.key = "filesystem.read",
                                             .hint = "granted for reading only; allow it with --write"};

void masks_add(struct plan *plan, const char *path, struct rule rule)
{
    struct rule *kept = arena_alloc(&plan->arena, sizeof *kept);
    *kept = rule;
    LIST_ADD(&plan->arena, &plan->masks, (struct ruled_path){path, kept});
}

/* Only what exists can be masked. A tool that could create the state directory could forge its contents. */
static int make_exposed_state(const struct planner *planner, struct error *err)
{
    struct host_path state = host_locate(&planner->host, planner->request->caller->state);
    bool exposed = plan_mount_at(planner->plan, state.path)->kind == MOUNT_WRITE ||
                   (planner->kept_home && path_within(state.path, planner->kept_home));
    if (!exposed || state.error != ENOENT)
        return 0;
    if (host_check_links(&planner->host, &state, false, err) < 0)
        return -1;
    return host_make_directories(state.path, err);
}

/* The host's processes are not the jail's, but the rest of /proc is the same in both. */
static bool is_shared_proc(const char *path)
{
    return path_within(path, "/proc") && !isdigit(path[strlen("/proc") + (path[strlen("/proc")] == '/')]);
}

static bool has_source(const struct mount *mount)
{
    return mount_is_grant(mount) || mount->kind == MOUNT_KEPT_HOME;
}

static bool is_visible(const void *owner, const char *directory)
{
    const struct planner *planner = owner;
    const struct plan *plan = planner->plan;
    if (planner->kept_home &&
        (path_within(directory, planner->kept_home) || path_within(planner->kept_home, directory)))
        return true;
    return mount_is_grant(plan_mount_at(plan, directory)) || is_shared_proc(directory) ||
           plan_has_grant_beneath(plan, directory);
}

/* Where the jail sees the host's PATH: at that path, in a kept home, at both or at neither. */
static size_t jail_paths(const char *out[2], const struct planner *planner, const char *path, bool writable)
{
    struct plan *plan = planner->plan;
    size_t count = 0;
    const struct mount *mount = plan_mount_at(plan, path);
    if (writable ? mount->kind == MOUNT_WRITE : mount_is_grant(mount) || is_shared_proc(path))
        out[count++] = path;
    if (planner->kept_home && path_within(path, planner->kept_home)) {
        const char *alias = arena_printf(&plan->arena, "%s%s", plan->home, path + strlen(planner->kept_home));
        if (plan_mount_at(plan, alias)->kind == MOUNT_KEPT_HOME)
            out[count++] = alias;
    }
    return count;
}

static void add_where_seen(const struct planner *planner, struct ruled_paths *list, struct ruled_path item,
                           bool writable)
{
    const char *paths[2];
    for (size_t i = jail_paths(paths, planner, item.path, writable); i-- > 0;)
        LIST_ADD(&planner->plan->arena, list, (struct ruled_path){paths[i], item.rule});
}

static int check_hideable(const struct ruled_paths *matches, struct error *err)
{
    for (size_t i = 0; i < matches->count; i++) {
        const struct ruled_path *match = &matches->items[i];
        if (match->rule->hides && path_within(match->path, "/proc") && !is_shared_proc(match->path))
            return error_set(err, 0,
                             "%s: %s is a process's own, and cannot be hidden; take it out of the policy",
                             match->rule->key, match->rule->pattern);
    }
    return 0;
}

/* A rule beats every grant beneath what it matches. One that a session has mounted already gets a mask. */
static int overrule_grants(struct planner *planner, const struct ruled_paths *matches, struct error *err)
{
    struct plan *plan = planner->plan;
    size_t kept = 0;
    for (size_t i = 0; i < plan->mounts.count; i++) {
        struct mount mount = plan->mounts.items[i];
        struct ruled_paths above = {0};
        if (has_source(&mount))
            above = plan_items_above(&plan->arena, matches, mount.source);
        const struct ruled_path *hidden = search_first_hidden(&above);
        if (hidden && (mount.kind == MOUNT_KEPT_HOME || strcmp(mount.path, plan->workdir) == 0))
            return error_set(err, 0, "%s cannot be the %s: %s is %s (%s); choose another directory",
                             mount.source, mount.kind == MOUNT_KEPT_HOME ? "home" : "workdir", hidden->path,
                             hidden->rule->hint, hidden->rule->key);
        if (hidden && !planner->request->previous)
            continue;
        if (hidden)
            LIST_ADD(&plan->arena, &plan->masks, (struct ruled_path){mount.path, hidden->rule});
        for (size_t j = 0; j < above.count && (mount.kind == MOUNT_WRITE || mount.kind == MOUNT_KEPT_HOME);
             j++)
            LIST_ADD(&plan->arena, &plan->masks, (struct ruled_path){mount.path, above.items[j].rule});
        plan->mounts.items[kept++] = mount;
    }
    plan->mounts.count = kept;
    return 0;
}

/*
 * The files of /proc that are not a process's check only their owner, the host's root, and no capability.
 * Even their modes are shared with the host. Any other caller can change nothing there outside /proc/sys.
 */
static int mask_proc(struct plan *plan, bool host_root, struct error *err)
{
    LIST_ADD(&plan->arena, &plan->masks, (struct ruled_path){"/proc/sys", &kernel_setting});
    if (!host_root)
        return 0;
    AUTO_DIR DIR *proc = fd_open_directory(AT_FDCWD, "/proc");
    const struct dirent *entry = NULL;
    /* The kernel lists the processes last. */
    while (proc && (entry = fd_next_entry(proc)) && !isdigit(entry->d_name[0])) {
        struct stat status;
        if (entry->d_type == DT_LNK)
            continue;
        bool known = fstatat(dirfd(proc), entry->d_name, &status, 0) == 0;
        if (!known && errno == ENOMEM)
            return error_set(err, errno, "look at /proc/%s", entry->d_name);
        bool public = known && (status.st_mode & S_IROTH || !(status.st_mode & S_IRUSR));
        const char *path = path_join(&plan->arena, "/proc", entry->d_name);
        LIST_ADD(&plan->arena, &plan->masks,
                 (struct ruled_path){path, public ? &kernel_setting : &kernel_secret});
    }
    return entry || !errno ? 0 : error_set(err, errno, "list /proc");
}

/* As a mask, such a grant is remounted if the host replaces the file. Not if a mount lies beneath it. */
static void mask_inner_read_grants(struct plan *plan)
{
    const struct mount *mounts = plan->mounts.items, *end = mounts + plan->mounts.count;
    for (const struct mount *mount = mounts; mount < end; mount++) {
        char parent[PATH_MAX];
        if (mount->kind == MOUNT_READ && !mount->make_point &&
            plan_mount_at(plan, path_parent(parent, mount->path))->kind == MOUNT_WRITE &&
            (mount + 1 == end || !path_within(mount[1].path, mount->path)))
            LIST_ADD(&plan->arena, &plan->masks, (struct ruled_path){mount->path, &inner_read_grant});
    }
}

/* Of two masks for one path the higher is mounted. A copy is planned only where it may beat `hide`. */
static int rank_of(const struct rule *rule)
{
    if (rule->copy)
        return 3;
    if (rule->hides)
        return 2;
    return rule->reviews ? 0 : 1;
}

/* An inner mask is needed if it is stricter. One that only protects is also mounted over a reviewed copy. */
static bool is_stricter(const struct rule *inner, const struct rule *outer)
{
    return rank_of(inner) > rank_of(outer) && !outer->hides && !outer->copy;
}

static int by_path_then_rank(const void *left, const void *right)
{
    const struct ruled_path *a = left, *b = right;
    int order = path_compare(a->path, b->path);
    return order ? order : rank_of(b->rule) - rank_of(a->rule);
}

/* Sorts the masks, and drops those that an outer one makes redundant. */
static void normalize_masks(struct plan *plan)
{
    struct ruled_path *masks = plan->masks.items;
    size_t count = plan->masks.count;
    qsort(masks, count, sizeof *masks, by_path_then_rank);
    plan->masks.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ruled_path *outer = plan_mask_at(plan, masks[i].path);
        if (!outer || is_stricter(masks[i].rule, outer->rule))
            masks[plan->masks.count++] = masks[i];
    }
}

/* A mount moves with the directory that holds it, which would free its path for a file of the tool's. */
static void pin_parents(struct plan *plan, struct ruled_path item, bool in_scratch_too)
{
    char parent[PATH_MAX];
    const struct mount *mount = plan_mount_at(plan, path_parent(parent, item.path));
    if (!mount_is_writable(mount) || (mount->kind == MOUNT_SCRATCH && !in_scratch_too))
        return;
    for (; strcmp(parent, mount->path) != 0; *strrchr(parent, '/') = '\0')
        LIST_ADD(&plan->arena, &plan->pins, (struct ruled_path){arena_copy(&plan->arena, parent), item.rule});
}

/* A session's later masks go by their paths, so its mounts must stay in place in scratch space too. */
static void plan_pins(struct plan *plan, bool lasts)
{
    for (size_t i = 0, links = plan->pins.count; i < links; i++)
        pin_parents(plan, plan->pins.items[i], false);
    for (size_t i = 0; i < plan->masks.count; i++)
        pin_parents(plan, plan->masks.items[i], false);
    for (size_t i = 1; i < plan->mounts.count; i++) {
        const struct mount *mount = &plan->mounts.items[i];
        bool is_inner_read = mount->kind == MOUNT_READ && !mount->make_point;
        struct ruled_path item = {mount->path, is_inner_read ? &inner_read_grant : &mount_point};
        if (!mount_is_generated(mount) || (lasts && mount->kind == MOUNT_SKELETON))
            pin_parents(plan, item, lasts);
    }

    struct ruled_path *pins = plan->pins.items;
    size_t count = plan->pins.count;
    PATH_SORT(plan->pins);
    plan->pins.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!plan_pin_at(plan, pins[i].path) && !plan_mask_at(plan, pins[i].path))
            pins[plan->pins.count++] = pins[i];
}

static void plan_absent_names(struct planner *planner, const struct search *search)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < search->absent_names.count; i++) {
        struct absent_name absent_name = search->absent_names.items[i];
        const char *paths[2];
        for (size_t j = jail_paths(paths, planner, absent_name.path, true); j-- > 0;) {
            absent_name.path = paths[j];
            LIST_ADD(&plan->arena, &plan->absent_names, absent_name);
        }
    }
    PATH_SORT(plan->absent_names);
}

int masks_plan(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    struct search search = {.host = &planner->host, .is_visible = is_visible, .owner = planner};
    if (make_exposed_state(planner, err) < 0)
        return error_context(err, "the state directory");
    rules_search(planner, &search);
    if (host_should_stop(&planner->host))
        return -1;

    if (check_hideable(&search.matches, err) < 0 || overrule_grants(planner, &search.matches, err) < 0)
        return -1;
    layout_normalize(plan);
    settings_place_copies(planner, &search.matches);
    git_repository_plan(planner, &search);
    for (size_t i = 0; i < search.matches.count; i++) {
        struct ruled_path match = search.matches.items[i];
        add_where_seen(planner, &plan->masks, match, !match.rule->hides && !match.rule->copy);
    }
    mask_inner_read_grants(plan);
    visible_limits_mask(plan);
    if (mask_proc(plan, planner->request->caller->host_root, err) < 0)
        return -1;
    normalize_masks(plan);

    plan_note_reviewed(plan, &search);
    /* Pin the links: with one removed, the next call would not know to mask its target. */
    for (size_t i = 0; i < search.links.count; i++)
        add_where_seen(planner, &plan->pins, search.links.items[i], true);
    plan_pins(plan, planner->request->lasts);
    plan_absent_names(planner, &search);
    return 0;
}
