/*
 * Asks systemd for a cgroup of our own.
 *
 * This is the request that `systemd-run --user --scope -p Delegate=yes` makes. That program can name only
 * its own process, so tooljail would have to exec it: a policy from a pipe would be lost, and its failure
 * would pass for the tool's exit status. Through busctl the request names this process as it runs.
 */
#include "limits/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/fd.h"
#include "limits/census.h"

/* Not from PATH, which may lead into a workdir that the last call wrote. */
#define BUSCTL "/usr/bin/busctl"

/* The caller's stdin and stdout are the tool's, so busctl gets neither. Returns an errno value. */
static int spawn_busctl(pid_t *child, const char *const argv[], int complaints)
{
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code)
        return code;
    code = posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    if (!code)
        code = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    if (!code)
        code = posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    if (!code)
        code = posix_spawn(child, BUSCTL, &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int run_busctl(const char *const argv[], struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "pipe");
    AUTO_FD int complaints = ends[0];
    pid_t child;
    int code = spawn_busctl(&child, argv, ends[1]);
    close(ends[1]);
    if (code)
        return error_set(err, code, "run " BUSCTL);

    AUTO_BUFFER struct buffer said = {0};
    buffer_read(&said, complaints, sizeof err->message);
    fd_close(&complaints);
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_set(err, errno, "wait for busctl");
    const char *text = buffer_text(&said);
    return status ? error_set(err, 0, "busctl: %.*s", (int)strcspn(text, "\n"), text) : 0;
}

/*
 * systemd reads a PID in its own namespace, so from another it would move a stranger. PID 0 is no way out: it
 * stands for the sender, which is busctl.
 */
static int check_namespace(struct error *err)
{
    const ino_t outermost = 0xEFFFFFFC; /* the kernel's PROC_PID_INIT_INO */
    struct stat own;
    char init[16];
    if (stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == outermost)
        return 0;
    if (census_check_numbering(err) < 0)
        return -1;
    fd_read_file(AT_FDCWD, "/proc/1/comm", init, sizeof init);
    return strcmp(init, "systemd\n") == 0 ? 0 : error_set(err, 0, "no systemd runs in this PID namespace");
}

int scope_request(char name[NAME_MAX], struct error *err)
{
    if (check_namespace(err) < 0)
        return -1;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    snprintf(name, NAME_MAX, "tooljail-%s-%" PRIu64 ".scope", pid, clock_now_us());
    /* clang-format off */
    const char *const argv[] = {
        "busctl", geteuid() == 0 ? "--system" : "--user", "--allow-interactive-authorization=no", "call",
        "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
        "StartTransientUnit", "ssa(sv)a(sa(sv))", name, "fail",
        "3", /* properties */
        "PIDs", "au", "1", pid,
        "Delegate", "b", "true",
        "CollectMode", "s", "inactive-or-failed",
        "0", /* further units */
        NULL,
    };
    /* clang-format on */
    return run_busctl(argv, err);
}
