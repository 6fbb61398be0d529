/*
 * Finds a cgroup v2 directory in which a call may make its cgroup.
 *
 * A cgroup must have a single writer. Write access proves nothing: root can write to all of them, and a user
 * to all that the user's systemd manages. So this looks for evidence of a delegation.
 */
#include "sandbox/limits/subtree.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/login.h"
#include "sandbox/limits/scope.h"

#define MOUNT "/sys/fs/cgroup"
#define SUPERVISOR_LEAF "supervisor"
#define STALL_FILE "tooljail-systemd-stalled"

enum {
    REQUIRED_TIMEOUT_US = 25 * 1000 * 1000, /* as long as a D-Bus call may take */
    OPTIONAL_TIMEOUT_US = 3 * 1000 * 1000,
    SCOPE_POLL_US = 500,
    STALL_SECONDS = 30,
};

static int open_cgroup(const char *path, struct error *err)
{
    AUTO_FD int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs info;
    if (dir < 0 || fstatfs(dir, &info) < 0)
        return error_set(err, errno, "open %s", path);
    if (info.f_type != CGROUP2_SUPER_MAGIC)
        return error_set(err, 0, "%s is not a cgroup v2 directory", path);
    return fd_take(&dir);
}

static int find_own_path(char out[PATH_MAX], struct error *err)
{
    struct statfs info;
    if (statfs(MOUNT, &info) < 0 || info.f_type != CGROUP2_SUPER_MAGIC)
        return error_set(err, 0, "cgroup v2 is not mounted at " MOUNT);
    AUTO_BUFFER struct buffer text = {0};
    if (counters_read(&text, AT_FDCWD, "/proc/self/cgroup") < 0)
        return error_set(err, errno, "read /proc/self/cgroup");
    const char *path = counters_find(buffer_text(&text), "0::");
    if (!path || strncmp(path, "/..", 3) == 0)
        return error_set(err, 0, "this process's cgroup is not beneath " MOUNT);
    if (snprintf(out, PATH_MAX, MOUNT "%.*s", (int)strcspn(path, "\n"), path) >= PATH_MAX)
        return error_set(err, ENAMETOOLONG, "this process's cgroup");
    path_clean(out);
    return 0;
}

static bool file_has_word(int dir, const char *file, const char *word)
{
    char text[256], *rest = text;
    fd_read_file(dir, file, text, sizeof text);
    while (rest)
        if (strcmp(strsep(&rest, " \n"), word) == 0)
            return true;
    return false;
}

/* The first controller that LIMITS needs and FILE does not list, or NULL. */
static const char *missing_controller(int dir, const char *file, const struct limits *limits)
{
    static const char *const names[] = {"memory", "pids", "cpu"};
    size_t needed = limits->millicpus == UNLIMITED ? 2 : 3;
    for (size_t i = 0; i < needed; i++)
        if (!file_has_word(dir, file, names[i]))
            return names[i];
    return NULL;
}

static int check_usable(int dir, const char *path, const struct limits *limits, struct error *err)
{
    const char *missing = missing_controller(dir, "cgroup.controllers", limits);
    if (missing)
        return error_set(err, 0, "%s was not given the %s controller", path, missing);
    if (faccessat(dir, ".", W_OK, AT_EACCESS) < 0)
        return error_set(err, errno, "write to %s", path);
    return 0;
}

/*
 * In one write. Where DIR holds a process, `+memory` fails and takes the others with it; on their own they
 * would succeed, and make DIR a threaded root whose children can hold no process.
 */
static int enable_controllers(int dir, const char *path, const struct limits *limits, struct error *err)
{
    const char *wanted = limits->millicpus == UNLIMITED ? "+memory +pids" : "+memory +pids +cpu";
    if (!missing_controller(dir, "cgroup.subtree_control", limits) ||
        fd_write_file(dir, "cgroup.subtree_control", wanted) == 0)
        return 0;
    if (errno == EBUSY)
        return error_set(err, 0, "%s holds processes, so its children cannot have limits", path);
    return error_set(err, errno, "write \"%s\" to %s/cgroup.subtree_control", wanted, path);
}

/* Delegate=yes. Only root can read the first xattr; systemd 251 added the second. */
static bool has_delegation_xattr(int dir)
{
    char value;
    return (fgetxattr(dir, "trusted.delegate", &value, 1) == 1 && value == '1') ||
           (fgetxattr(dir, "user.delegate", &value, 1) == 1 && value == '1');
}

/* The kernel's convention for delegation: we own the directory, and its creator keeps the limit files. */
static bool is_delegated_by_owner(int dir)
{
    struct stat directory, limit;
    uid_t self = geteuid();
    return self != 0 && fstat(dir, &directory) == 0 && directory.st_uid == self &&
           fstatat(dir, "cgroup.max.depth", &limit, 0) == 0 && limit.st_uid != self;
}

static bool is_systemd_unit(const char *path)
{
    const char *suffix = strrchr(path_name(path), '.');
    return suffix && (strcmp(suffix, ".scope") == 0 || strcmp(suffix, ".service") == 0);
}

static bool holds_only_us(int dir)
{
    char members[32], us[32];
    fd_read_file(dir, "cgroup.procs", members, sizeof members);
    snprintf(us, sizeof us, "%d\n", getpid());
    return strcmp(members, us) == 0;
}

static bool has_limits(int dir)
{
    static const char *const files[] = {"memory.max", "memory.high", "pids.max", "cpu.max"};
    for (size_t i = 0; i < COUNT(files); i++)
        if (faccessat(dir, files[i], F_OK, 0) == 0 && !file_has_word(dir, files[i], "max"))
            return true;
    return false;
}

/*
 * A cgroup holds either processes or children with limits, so this process moves down into a leaf. Only in
 * a systemd unit: nobody else would remove the leaf, and turn the controllers off, when we have gone.
 */
static int take_over_unit(int dir, const char *path, const struct limits *limits, struct error *err)
{
    if (check_usable(dir, path, limits, err) < 0)
        return -1;
    if (!holds_only_us(dir))
        return error_set(err, 0, "%s is delegated, but other processes run in it", path);
    if ((mkdirat(dir, SUPERVISOR_LEAF, 0755) < 0 && errno != EEXIST) ||
        fd_write_file(dir, SUPERVISOR_LEAF "/cgroup.procs", "0") < 0)
        return error_set(err, errno, "move to %s/" SUPERVISOR_LEAF, path);
    return enable_controllers(dir, path, limits, err);
}

/* The usual layout: the owner of a subtree runs in one leaf of it, and its jobs in others. */
static int open_delegated_parent(int own, const char *own_path, const struct limits *limits,
                                 struct error *err)
{
    char path[PATH_MAX];
    /* The parent of a unit is systemd's, even where it was delegated: that is how a user's systemd runs. */
    bool may_be_leaf = !is_systemd_unit(own_path) && strcmp(own_path, MOUNT) != 0;
    AUTO_FD int parent = may_be_leaf ? open_cgroup(path_parent(path, own_path), err) : -1;
    if (parent < 0 || !(is_delegated_by_owner(parent) || has_delegation_xattr(parent)))
        return error_set(err, 0, "%s is not a leaf of a delegated cgroup", own_path);
    if (has_limits(own))
        return error_set(err, 0, "%s has limits, which a cgroup beside it would escape", own_path);
    /* Moving a process between sibling cgroups needs write access to their parent's cgroup.procs. */
    if (faccessat(parent, "cgroup.procs", W_OK, AT_EACCESS) < 0)
        return error_set(err, errno, "write to %s/cgroup.procs", path);
    if (check_usable(parent, path, limits, err) < 0 || enable_controllers(parent, path, limits, err) < 0)
        return -1;
    return fd_take(&parent);
}

int subtree_open_given(const char *path, const struct limits *limits, struct error *err)
{
    AUTO_FD int dir = open_cgroup(path, err);
    if (dir < 0 || check_usable(dir, path, limits, err) < 0 || enable_controllers(dir, path, limits, err) < 0)
        return -1;
    return fd_take(&dir);
}

int subtree_open_own(const struct limits *limits, struct error *err)
{
    char path[PATH_MAX];
    if (find_own_path(path, err) < 0)
        return -1;
    AUTO_FD int own = open_cgroup(path, err);
    if (own < 0)
        return -1;
    if (!is_systemd_unit(path) || !(has_delegation_xattr(own) || is_delegated_by_owner(own)))
        return open_delegated_parent(own, path, limits, err);
    if (take_over_unit(own, path, limits, err) < 0)
        return -1;
    return fd_take(&own);
}

void subtree_mark_own_unit(void)
{
    char path[PATH_MAX];
    struct error ignored;
    if (find_own_path(path, &ignored) == 0 && is_systemd_unit(path))
        setxattr(path, "user.delegate", "1", 1, 0);
}

static int enter_scope(const struct scope_options *options, const struct limits *limits, struct error *err)
{
    char path[PATH_MAX], name[NAME_MAX];
    if (find_own_path(path, err) < 0)
        return -1;
    if (scope_request(name, options, err) < 0)
        return error_context(err, "ask systemd for a scope");
    for (;; usleep(SCOPE_POLL_US)) {
        if (find_own_path(path, err) < 0)
            return -1;
        if (strcmp(path_name(path), name) == 0)
            break;
        if (clock_now_us() > options->deadline_us)
            return error_set(err, 0, "systemd did not move this process to %s", name);
    }
    AUTO_FD int own = open_cgroup(path, err);
    if (own < 0 || take_over_unit(own, path, limits, err) < 0)
        return -1;
    return fd_take(&own);
}

int subtree_open_scope(const struct limits *limits, bool outlives_unit, struct error *err)
{
    struct scope_options options = {.deadline_us = clock_now_us() + REQUIRED_TIMEOUT_US,
                                    .outlives_unit = outlives_unit};
    return enter_scope(&options, limits, err);
}

/*
 * A file's mtime records that systemd timed out, so that the next calls do not all wait for it. PATH is in a
 * directory that only the caller can write. If this fails, the next call asks again.
 */
static void record_stall(const char *path)
{
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file >= 0)
        futimens(file, NULL);
}

static bool has_recent_stall(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return false;
    time_t age = time(NULL) - status.st_mtime;
    return age >= 0 && age < STALL_SECONDS;
}

/* The bus's path comes from the uid, since an agent often starts its tools with an empty environment. */
int subtree_try_scope(const struct limits *limits, bool outlives_unit, struct error *err)
{
    char path[PATH_MAX], slice[NAME_MAX];
    if (find_own_path(path, err) < 0)
        return -1;
    uid_t user = geteuid();
    AUTO_FD int root = open_cgroup(MOUNT, err);
    if (root < 0 || login_check_leaving(slice, root, path + strlen(MOUNT), user, err) < 0)
        return -1;
    AUTO_ARENA struct arena arena = {0};
    const char *runtime_dir = "/run";
    struct scope_options options = {"/run/dbus/system_bus_socket", slice,
                                    clock_now_us() + OPTIONAL_TIMEOUT_US, outlives_unit};
    if (user != 0) {
        runtime_dir = arena_printf(&arena, "/run/user/%u", user);
        options.bus = path_join(&arena, runtime_dir, "bus");
        options.slice = NULL;
    }
    if (access(options.bus, W_OK) < 0)
        return error_set(err, errno, "reach systemd at %s", options.bus);
    const char *stall_file = path_join(&arena, runtime_dir, STALL_FILE);
    if (has_recent_stall(stall_file))
        return error_set(err, 0, "systemd did not answer an earlier call in time");
    int subtree = enter_scope(&options, limits, err);
    if (subtree < 0 && clock_now_us() >= options.deadline_us)
        record_stall(stall_file);
    return subtree;
}
