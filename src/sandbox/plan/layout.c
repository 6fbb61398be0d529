/* Plans the mounts: what every jail has, and what the policy grants. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/git.h"

static const struct mount every_jail[] = {
    {.path = "/", .kind = MOUNT_SKELETON},
    {.path = "/proc", .kind = MOUNT_PROC},
    {.path = "/tmp", .kind = MOUNT_SCRATCH},
    {.path = "/var/tmp", .kind = MOUNT_SCRATCH},
    {.path = "/dev/shm", .kind = MOUNT_SCRATCH},
    {.path = "/dev/pts", .kind = MOUNT_PTS},
    {.path = "/dev/ptmx", .kind = MOUNT_LINK, .source = "pts/ptmx"},
    {.path = "/dev/fd", .kind = MOUNT_LINK, .source = "/proc/self/fd"},
    {.path = "/dev/stdin", .kind = MOUNT_LINK, .source = "/proc/self/fd/0"},
    {.path = "/dev/stdout", .kind = MOUNT_LINK, .source = "/proc/self/fd/1"},
    {.path = "/dev/stderr", .kind = MOUNT_LINK, .source = "/proc/self/fd/2"},
    {.path = "/etc/mtab", .kind = MOUNT_LINK, .source = "/proc/self/mounts"},
};
static const char *const system_directories[] = {"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"};
/* /dev/tty is the opener's controlling terminal: in a jail, the private pty or nothing. */
static const char *const harmless_devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                               "/dev/random", "/dev/urandom", "/dev/tty"};
/* What a grant of / or /etc leaves out: the jail has its own, and /run is the host's sockets. */
static const char *const never_implied[] = {"/proc",
                                            "/dev",
                                            "/tmp",
                                            "/run",
                                            "/etc/passwd",
                                            "/etc/group",
                                            "/etc/hosts",
                                            "/etc/hostname",
                                            "/etc/resolv.conf",
                                            "/etc/nsswitch.conf",
                                            "/etc/host.conf",
                                            "/etc/gai.conf"};

enum need {
    REQUIRED,
    IF_PRESENT
};

void layout_add(struct plan *plan, struct mount mount)
{
    mount.type = mount.kind == MOUNT_LINK ? S_IFLNK : S_IFDIR;
    LIST_ADD(&plan->arena, &plan->mounts, mount);
}

/* So that the path works in the jail as it was written. */
static void add_links(struct plan *plan, const struct host_path *found)
{
    for (size_t i = 0; i < found->links.count; i++) {
        const struct host_link *link = &found->links.items[i];
        layout_add(plan, (struct mount){.path = link->path, .kind = MOUNT_LINK, .source = link->target});
    }
}

static void add_bind(struct plan *plan, const char *path, enum mount_kind kind, const struct host_path *found)
{
    LIST_ADD(&plan->arena, &plan->mounts,
             (struct mount){.path = path,
                            .kind = kind,
                            .source = found->path,
                            .type = found->status.st_mode & S_IFMT,
                            .device = found->status.st_dev,
                            .inode = found->status.st_ino});
}

static int check_grantable(const struct host_path *found, enum mount_kind kind, struct error *err)
{
    const char *path = found->path;
    mode_t mode = found->status.st_mode;
    bool in_dev = path_within(path, "/dev") && !path_within(path, "/dev/shm");
    if (kind == MOUNT_DEVICE) {
        bool device = S_ISCHR(mode) || S_ISBLK(mode) || (S_ISDIR(mode) && strcmp(path, "/dev") != 0);
        if (!in_dev || !device)
            return error_set(err, 0,
                             "%s is not a device, or a directory of them, beneath /dev; grant other paths "
                             "with filesystem.read or filesystem.write",
                             path);
        if (path_within(path, "/dev/pts") || strcmp(path, "/dev/ptmx") == 0)
            return error_set(err, 0, "%s cannot be granted: a jail has its own terminals; leave it out",
                             path);
    } else if (in_dev) {
        return error_set(err, 0, "%s is beneath /dev; grant devices with filesystem.devices", path);
    } else if (path_within(path, "/proc")) {
        return error_set(err, 0, "%s cannot be granted: a jail has its own /proc; leave it out", path);
    } else if (kind != MOUNT_READ && (strcmp(path, "/") == 0 || path_within(path, "/sys"))) {
        return error_set(
            err, 0, "%s can be granted only for reading; name the directories that are to be written", path);
    }
    return 0;
}

static int find_grantable(struct host_path *out, const struct planner *planner, const char *path,
                          enum mount_kind kind, struct error *err)
{
    *out = host_locate(&planner->host, path);
    if (out->error) {
        error_format(err, out->error, "%s", path);
        const char *fix = kind == MOUNT_READ ? "list it under filesystem.read_if_present" : "make it first";
        return out->error == ENOENT ? error_advise(err, "correct the path, or %s", fix) : -1;
    }
    if (host_check_links(&planner->host, out, kind != MOUNT_READ && kind != MOUNT_OVERLAY, err) < 0)
        return -1;
    return check_grantable(out, kind, err);
}

/* / and /etc hold the jail's own files, so a grant of either is applied to each of its other entries. */
static bool is_shared_directory(const char *path)
{
    return strcmp(path, "/") == 0 || strcmp(path, "/etc") == 0;
}

static void grant_entries(struct planner *planner, const char *path, enum mount_kind kind)
{
    struct plan *plan = planner->plan;
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, path);
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));) {
        const char *child = path_join(&plan->arena, path, entry->d_name);
        if (string_list_has(STRING_LIST(never_implied), child) || is_shared_directory(child))
            continue;
        /* A link is reproduced, but its target is not granted. */
        struct host_path found = host_locate(&planner->host, child);
        if (found.links.count) {
            found.links.count = 1;
            add_links(plan, &found);
        } else if (!found.error) {
            add_bind(plan, child, kind, &found);
        }
    }
}

/*
 * An overlay is for what the tool may not change, so a kept home or a write grant above it takes precedence.
 * One within the workdir is deliberate and stays, unless the workdir holds the home.
 */
static bool takes_overlay(const struct planner *planner, const struct host_path *found)
{
    const struct plan *plan = planner->plan;
    if (path_within(found->path, plan->workdir) && !path_within(plan->home, plan->workdir))
        return plan->mode != WORKDIR_SCRATCH;
    return !host_writable_above(&planner->host, found->path) &&
           !(planner->kept_home && path_within(found->path, plan->home));
}

static void add_optional(struct planner *planner, const struct host_path *found, enum mount_kind kind)
{
    struct plan *plan = planner->plan;
    if (kind == MOUNT_OVERLAY && !takes_overlay(planner, found))
        return;
    if (kind == MOUNT_OVERLAY && !S_ISDIR(found->status.st_mode))
        kind = MOUNT_READ;
    add_links(plan, found);
    add_bind(plan, found->path, kind, found);
    plan->mounts.items[plan->mounts.count - 1].optional = true;
}

static int grant(struct planner *planner, const char *path, enum mount_kind kind, enum need need,
                 struct error *err)
{
    struct host_path found;
    if (find_grantable(&found, planner, path, kind, err) < 0)
        return need == IF_PRESENT ? 0 : -1;
    if (need == IF_PRESENT && !is_shared_directory(found.path)) {
        add_optional(planner, &found, kind);
        return 0;
    }
    add_links(planner->plan, &found);
    if (!is_shared_directory(found.path))
        add_bind(planner->plan, found.path, kind, &found);
    if (kind == MOUNT_OVERLAY)
        kind = MOUNT_READ;
    if (strcmp(found.path, "/") == 0)
        grant_entries(planner, "/", kind);
    if (is_shared_directory(found.path))
        grant_entries(planner, "/etc", kind);
    return 0;
}

/* A pattern with a wildcard may match nothing. */
static int grant_matches(struct planner *planner, const char *pattern, enum mount_kind kind, enum need need,
                         struct error *err)
{
    if (glob_is_literal(pattern, strlen(pattern)))
        return grant(planner, pattern, kind, need, err);
    struct string_list matches = host_expand(&planner->host, pattern);
    for (size_t i = 0; i < matches.count && !host_should_stop(&planner->host); i++)
        if (grant(planner, matches.items[i], kind, need, err) < 0)
            return -1;
    return 0;
}

static int grant_policy(struct planner *planner, struct error *err)
{
    const struct filesystem_policy *filesystem = &planner->filesystem;
    const struct {
        const char *key;
        const struct entry_list *list;
        int (*grant)(struct planner *, const char *, enum mount_kind, enum need, struct error *);
        enum mount_kind kind;
        enum need need;
    } lists[] = {
        {"filesystem.read", &filesystem->read, grant, MOUNT_READ, REQUIRED},
        {"filesystem.read_if_present", &filesystem->read_if_present, grant_matches, MOUNT_READ, IF_PRESENT},
        {"filesystem.write", &filesystem->write, grant, MOUNT_WRITE, REQUIRED},
        {"filesystem.write_if_present", &filesystem->write_if_present, grant_matches, MOUNT_WRITE,
         IF_PRESENT},
        {"filesystem.overlay", &filesystem->overlay, grant_matches, MOUNT_OVERLAY, IF_PRESENT},
        {"filesystem.devices", &filesystem->devices, grant_matches, MOUNT_DEVICE, REQUIRED},
    };
    for (size_t i = 0; i < COUNT(lists); i++) {
        for (size_t j = 0; j < lists[i].list->count; j++) {
            const struct entry *entry = &lists[i].list->items[j];
            if (lists[i].grant(planner, entry->text, lists[i].kind, lists[i].need, err) < 0)
                return error_context(err, "%s (from %s)", lists[i].key, entry->origin);
        }
    }
    return 0;
}

static int add_home(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    const char *kept = planner->request->policy->home;
    struct host_path found = host_locate(&planner->host, planner->request->caller->home);
    add_links(plan, &found);
    layout_add(plan, (struct mount){.path = plan->home, .kind = MOUNT_SCRATCH});
    if (!kept)
        return 0;

    found = host_locate(&planner->host, kept);
    if (host_check_links(&planner->host, &found, true, err) < 0 ||
        (found.error == ENOENT && host_make_directories(found.path, err) < 0) ||
        find_grantable(&found, planner, kept, MOUNT_KEPT_HOME, err) < 0)
        return -1;
    if (!S_ISDIR(found.status.st_mode))
        return error_set(err, ENOTDIR, "%s", kept);
    if (plan->mode != WORKDIR_SCRATCH && strcmp(plan->workdir, plan->home) == 0)
        return error_set(err, 0,
                         "it would take the place of the workdir, %s; choose another workdir with -C, or go "
                         "without a kept home",
                         plan->workdir);
    planner->kept_home = found.path;
    add_bind(plan, plan->home, MOUNT_KEPT_HOME, &found);
    return 0;
}

static int add_workdir(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    if (plan->mode == WORKDIR_SCRATCH) {
        layout_add(plan, (struct mount){.path = plan->workdir, .kind = MOUNT_SCRATCH});
        return 0;
    }
    enum mount_kind kind = plan->mode == WORKDIR_WRITE ? MOUNT_WRITE : MOUNT_READ;
    planner->git_common = git_common_directory(&planner->host, plan->workdir);
    if (planner->git_common && grant(planner, planner->git_common, kind, REQUIRED, err) < 0)
        return -1;
    if (plan->mode != WORKDIR_STAGED)
        return grant(planner, plan->workdir, kind, REQUIRED, err);
    /* Only the workdir has a layer, so a repository outside it stays read-only. */
    struct host_path found;
    if (find_grantable(&found, planner, plan->workdir, MOUNT_WRITE, err) < 0)
        return -1;
    add_bind(plan, plan->workdir, MOUNT_WRITE, &found);
    plan->mounts.items[plan->mounts.count - 1].staged = true;
    return 0;
}

static int by_path_then_rank(const void *left, const void *right)
{
    /* Of two mounts at one path, the one that sorts first is kept. */
    static const enum mount_kind precedence[] = {MOUNT_PTS,   MOUNT_PROC,     MOUNT_KEPT_HOME, MOUNT_DEVICE,
                                                 MOUNT_WRITE, MOUNT_OVERLAY,  MOUNT_READ,      MOUNT_SCRATCH,
                                                 MOUNT_FILE,  MOUNT_SKELETON, MOUNT_LINK};
    const struct mount *a = left, *b = right;
    int order = path_compare(a->path, b->path);
    for (size_t i = 0; !order && i < COUNT(precedence); i++)
        order = (b->kind == precedence[i]) - (a->kind == precedence[i]);
    return order ? order : b->staged - a->staged;
}

static bool is_redundant(const struct mount *mount, const struct mount *outer)
{
    if (strcmp(mount->path, outer->path) == 0 || outer->type != S_IFDIR || outer->kind == MOUNT_PROC)
        return true;
    if (!mount_is_grant(outer))
        return false;
    /* No mount point can be made in the user's tree, so what the host lacks there the jail lacks too. */
    struct stat status;
    if (mount->kind == MOUNT_SCRATCH)
        return lstat(mount->path, &status) < 0 || !S_ISDIR(status.st_mode);
    return (mount->kind == outer->kind && mount->staged == outer->staged) || mount_is_generated(mount);
}

void layout_normalize(struct plan *plan)
{
    struct mount *mounts = plan->mounts.items;
    size_t count = plan->mounts.count;
    qsort(mounts, count, sizeof *mounts, by_path_then_rank);
    /* The root sorts first. Each of the others is checked against those already kept. */
    plan->mounts.count = 1;
    /* A write grant beats a read grant of its path even where it is itself needless. */
    const char *written = "";
    for (size_t i = 1; i < count; i++) {
        const struct mount *outer = plan_mount_at(plan, mounts[i].path);
        written = mounts[i].kind == MOUNT_WRITE ? mounts[i].path : written;
        if (is_redundant(&mounts[i], outer) ||
            ((mounts[i].kind == MOUNT_READ || mounts[i].kind == MOUNT_OVERLAY) &&
             !strcmp(mounts[i].path, written)))
            continue;
        mounts[i].make_point = !mount_is_grant(outer);
        mounts[plan->mounts.count++] = mounts[i];
    }
}

/*
 * The workdir's parent often lies in the private home or /tmp, where a write to ../x would succeed and
 * then vanish. Make it fail. Directories such as ~/.cache are left alone: tools keep their state there.
 */
static void seal_workdir_parent(struct plan *plan)
{
    char parent[PATH_MAX];
    const struct mount *outer = plan_mount_at(plan, path_parent(parent, plan->workdir));
    if (outer->kind != MOUNT_SCRATCH || strcmp(outer->path, parent) == 0 || strstr(parent, "/."))
        return;
    layout_add(plan, (struct mount){.path = arena_copy(&plan->arena, parent), .kind = MOUNT_SKELETON});
    layout_normalize(plan);
}

/* The host's /var/lib/php/sessions, for one, is a second /tmp. The jail gets its own. */
static void add_temporary_directories(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct entry_list *patterns = &planner->request->policy->filesystem.temporary;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *path = patterns->items[i].text;
        if (!glob_is_literal(path, strlen(path)) || plan_mount_at(plan, path)->kind != MOUNT_SKELETON)
            continue;
        struct host_path found = host_locate(&planner->host, path);
        if (S_ISDIR(found.status.st_mode) && !found.links.count && !inherit_refusal(planner, &found))
            LIST_ADD(&plan->arena, &planner->inherited, (struct inherited){found, MOUNT_SCRATCH});
    }
}

static void add_inherited(struct planner *planner)
{
    struct plan *plan = planner->plan;
    moved_plan_space(planner);
    add_temporary_directories(planner);
    inherit_plan_shell_directories(planner);
    toolchains_plan(planner);
    settings_plan(planner);
    for (size_t i = 0; i < planner->inherited.count; i++) {
        const struct inherited *item = &planner->inherited.items[i];
        if (item->kind == MOUNT_READ || item->kind == MOUNT_OVERLAY)
            add_optional(planner, &item->found, item->kind);
        else
            add_links(plan, &item->found);
        if (item->kind == MOUNT_SCRATCH)
            layout_add(plan, (struct mount){.path = item->found.path, .kind = MOUNT_SCRATCH});
    }
    recorded_empty(planner);
    layout_normalize(plan);
}

int layout_plan(struct planner *planner, struct error *err)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < COUNT(every_jail); i++)
        layout_add(plan, every_jail[i]);
    for (size_t i = 0; i < COUNT(system_directories); i++)
        grant(planner, system_directories[i], MOUNT_READ, IF_PRESENT, err);
    for (size_t i = 0; i < COUNT(harmless_devices); i++)
        grant(planner, harmless_devices[i], MOUNT_DEVICE, IF_PRESENT, err);
    if (add_home(planner, err) < 0)
        return error_context(err, "home");
    if (add_workdir(planner, err) < 0)
        return error_context(err, "workdir");
    if (grant_policy(planner, err) < 0)
        return -1;
    layout_normalize(plan);
    if (plan->mode == WORKDIR_SCRATCH && plan_mount_at(plan, plan->workdir)->kind != MOUNT_SCRATCH)
        return error_set(err, 0,
                         "the workdir %s is scratch space, but the policy also grants it; drop the grant, or "
                         "choose another --mode",
                         plan->workdir);
    git_repository_find_separate(planner);
    add_inherited(planner);
    seal_workdir_parent(plan);
    return 0;
}
