/* Who is calling, and who the tool will be. */
#include "sandbox/plan/caller.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"

/* Root's tool gets an ordinary id: as uid 0, tar and its like try chown, and fail. */
enum {
    ORDINARY_ID = 1000
};

/* In a user namespace the host's root can have any uid, but still owns /proc/sys. In doubt, assume root. */
static bool is_host_root(uid_t uid)
{
    enum {
        UNMAPPED = 65534
    };
    struct stat status;
    if (uid == 0 || uid == UNMAPPED)
        return uid == 0;
    if (stat("/proc/sys", &status) < 0)
        return errno != ENOENT;
    return status.st_uid == uid;
}

static const char *clean_copy(struct arena *arena, const char *path)
{
    if (!path || path[0] != '/')
        return NULL;
    char *copy = path_clean(arena_copy(arena, path));
    return strcmp(copy, "/") == 0 ? NULL : copy;
}

int caller_locate(struct caller *out, struct arena *arena, struct error *err)
{
    char cwd[PATH_MAX], resolved[PATH_MAX];
    int status = getcwd(cwd, sizeof cwd) ? 0 : error_set(err, errno, "find the current directory");
    if (status < 0)
        error_append(err, "change to one that exists");
    uid_t uid = geteuid();
    gid_t gid = getegid();

    const char *home = clean_copy(arena, getenv("HOME"));
    const struct passwd *account = home ? NULL : getpwuid(uid);
    if (account)
        home = clean_copy(arena, account->pw_dir);
    if (!home)
        home = "/home/tooljail";
    const char *real_home = realpath(home, resolved) && resolved[1] ? arena_copy(arena, resolved) : home;
    const char *state = clean_copy(arena, getenv("XDG_STATE_HOME"));

    *out = (struct caller){
        .uid = uid,
        .gid = gid,
        .jail_uid = uid ? uid : ORDINARY_ID,
        .jail_gid = uid ? gid : ORDINARY_ID,
        .host_root = is_host_root(uid),
        .home = home,
        .real_home = real_home,
        .cwd = arena_copy(arena, status == 0 ? cwd : "/proc/self/cwd"),
        .state = state ? path_join(arena, state, "tooljail")
                       : path_join(arena, real_home, ".local/state/tooljail"),
    };
    return status;
}

void caller_find_name(struct caller *caller, struct arena *arena)
{
    const struct passwd *account = caller->uid ? getpwuid(caller->uid) : NULL;
    caller->jail_name = account ? arena_copy(arena, account->pw_name) : "tooljail";
}

int caller_identify(struct caller *out, struct arena *arena, struct error *err)
{
    int status = caller_locate(out, arena, err);
    caller_find_name(out, arena);
    return status;
}
