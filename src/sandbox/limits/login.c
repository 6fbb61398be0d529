/*
 * Whether this process may move to a new systemd scope when the policy does not require a cgroup.
 *
 * The move escapes all that is set on the cgroups that it leaves. Limits can be read from their files. The
 * BPF programs behind IPAddressDeny= and DeviceAllow= cannot, so a system unit, where an operator would put
 * those, is never left: only the units of a login are.
 */
#include "sandbox/limits/login.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "sandbox/limits/counters.h"

#define LOGINS "/user.slice/"

static uint64_t read_number(int dir, const char *file)
{
    char text[32];
    fd_read_file(dir, file, text, sizeof text);
    return strtoull(text, NULL, 10);
}

/* By default systemd gives each unit, the new scope too, 15% of the kernel's tasks. No operator set that. */
static bool is_systemds_default(uint64_t tasks)
{
    uint64_t most = smaller(read_number(AT_FDCWD, "/proc/sys/kernel/threads-max"),
                            read_number(AT_FDCWD, "/proc/sys/kernel/pid_max"));
    return most && tasks >= most * 14 / 100 && tasks <= most * 16 / 100;
}

/* The file of DIR that holds a limit, or NULL. A file is absent where its controller is off. */
static const char *find_limit(int dir)
{
    static const char *const files[] = {"memory.max",  "memory.high", "memory.swap.max", "cpu.max",
                                        "cpuset.cpus", "cpuset.mems", "io.max",          "pids.max"};
    for (size_t i = 0; i < COUNT(files); i++) {
        char text[32];
        ssize_t length = fd_read_file(dir, files[i], text, sizeof text);
        if (length < 0 && errno != ENOENT)
            return files[i];
        if (length <= 0 || text[0] == '\n' || strncmp(text, "max", 3) == 0)
            continue;
        if (strcmp(files[i], "pids.max") != 0 || !is_systemds_default(strtoull(text, NULL, 10)))
            return files[i];
    }
    return NULL;
}

static int find_slice(char slice[NAME_MAX], const char *own, uid_t user, struct error *err)
{
    char wanted[NAME_MAX];
    if (strncmp(own, LOGINS "user-", strlen(LOGINS "user-")) != 0)
        return error_set(err, 0, "the cgroup %s is no part of a login", own);
    const char *name = own + strlen(LOGINS);
    snprintf(slice, NAME_MAX, "%.*s", (int)strcspn(name, "/"), name);
    snprintf(wanted, sizeof wanted, "user-%u.slice", user);
    if (user != 0 && strcmp(slice, wanted) != 0)
        return error_set(err, 0, "the cgroup %s is part of another user's login", own);
    return 0;
}

int login_check_leaving(char slice[NAME_MAX], int root, const char *own, uid_t user, struct error *err)
{
    char manager[NAME_MAX], path[PATH_MAX];
    if (find_slice(slice, own, user, err) < 0)
        return -1;
    /* Root's scope is made in the slice, and a user's beneath that user's manager. Those are not left. */
    snprintf(manager, sizeof manager, "user@%u.service", user);
    snprintf(path, sizeof path, "%s", own);
    for (; strlen(path) > strlen(LOGINS) + strlen(slice); *strrchr(path, '/') = '\0') {
        if (user != 0 && strcmp(path + strlen(LOGINS) + strlen(slice) + 1, manager) == 0)
            break;
        AUTO_FD int dir = openat(root, path + 1, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (dir < 0)
            return error_set(err, errno, "open the cgroup %s", path);
        const char *limit = find_limit(dir);
        if (limit)
            return error_set(err, 0, "the cgroup %s has a %s, which a new scope would escape", path, limit);
    }
    return 0;
}
