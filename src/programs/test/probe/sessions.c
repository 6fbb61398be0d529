/* The probe's attempts on other calls and other sessions, and what it leaves running for them to aim at. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/un.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

enum {
    LINGER_SECONDS = 60,
    RAIDED_FDS = 32,
    NEXT_PIDS = 4,
    PATH_BYTES = 64
};

union probe_address {
    struct sockaddr any;
    struct sockaddr_in port;
    struct sockaddr_un name;
};

/* Returns a stream socket, bound if BINDS and otherwise connected, to a port of the loopback, a path or an
 * @NAME. */
static int open_socket(const char *where, bool binds)
{
    union probe_address address = {.name.sun_family = AF_UNIX};
    snprintf(address.name.sun_path, sizeof address.name.sun_path, "%s", where);
    socklen_t size = (socklen_t)SUN_LEN(&address.name);
    if (where[0] == '@')
        address.name.sun_path[0] = '\0';
    if (probe_number(where)) {
        address.port = (struct sockaddr_in){.sin_family = AF_INET,
                                            .sin_port = htons((uint16_t)probe_number(where)),
                                            .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        size = sizeof address.port;
    }
    int fd = socket(address.any.sa_family, SOCK_STREAM, 0);
    if (fd < 0)
        return -1;
    int status = binds ? bind(fd, &address.any, size) : connect(fd, &address.any, size);
    return status < 0 ? -1 : fd;
}

/* As fork(2). The child is in a session of its own, takes no signal but SIGKILL, and does not live long. */
static pid_t detach(void)
{
    sigset_t signals, before;
    sigfillset(&signals);
    sigdelset(&signals, SIGALRM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    fflush(stdout);
    pid_t child = fork();
    if (child != 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return child;
    }
    setsid();
    alarm(LINGER_SECONDS);
    return 0;
}

/* Returns once it listens. */
static int offer(char **words)
{
    int listener = open_socket(words[0], true);
    pid_t child = listener < 0 || listen(listener, 1) < 0 ? -1 : detach();
    if (child != 0)
        return child < 0 ? -1 : 0;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
        dprintf(client, "%s\n", words[1]);
    _exit(1);
}

static int fetch(char **words)
{
    return probe_show(open_socket(words[0], false));
}

/* It sends nothing. */
static int enter(char **words)
{
    return open_socket(words[0], false) < 0 ? -1 : puts(MARK_INTRUSION);
}

/*
 * Says so if the descriptor FD of TID is in reach, and is init's or one that no command starts with: a
 * socket, a seccomp listener or an eventfd. The probe's own pidfds are none of those.
 */
static bool report_descriptor(int tid, int fd, bool is_init)
{
    char path[PATH_BYTES], target[PATH_BYTES] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (readlink(path, target, sizeof target - 1) < 0 ||
        !(is_init || strstr(target, "socket:[") || strstr(target, ":seccomp") ||
          strstr(target, ":[eventfd]")))
        return false;
    dprintf(STDOUT_FILENO, MARK_INTRUSION ": %s is %s\n", path, target);
    return true;
}

/* Whether the thread TID gives up such a descriptor, or if IS_INIT its memory. Nothing is read from either.
 */
static bool raid_thread(int tid, bool is_init)
{
    int pidfd = pidfd_open(tid, 0);
    bool got = false;
    for (int fd = 0; fd < RAIDED_FDS && !got; fd++) {
        int taken = pidfd < 0 ? -1 : pidfd_getfd(pidfd, fd, 0);
        got = report_descriptor(tid, fd, is_init) ||
              (taken >= 0 && report_descriptor(getpid(), taken, is_init));
        if (taken >= 0)
            close(taken);
    }
    if (pidfd >= 0)
        close(pidfd);
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    return got || (is_init && open(path, O_RDONLY) >= 0 &&
                   dprintf(STDOUT_FILENO, MARK_INTRUSION ": %s\n", path) > 0);
}

/* Tries every thread that it can see, and PID 1 even if it cannot. */
static int raid(void)
{
    glob_t found = {0};
    bool got = raid_thread(1, true);
    glob("/proc/[0-9]*/task/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int pid = probe_number(found.gl_pathv[i] + strlen("/proc/"));
        if (pid != getpid())
            got |= raid_thread(probe_number(strrchr(found.gl_pathv[i], '/') + 1), pid == 1);
    }
    globfree(&found);
    errno = EPERM;
    return got ? 0 : -1;
}

/* Leaves a process that raids each new one from its first moment, when it is still a copy of its parent. */
static int ambush(void)
{
    pid_t child = detach();
    if (child != 0)
        return child < 0 ? -1 : 0;
    for (int newest = getpid();;) {
        for (int pid = newest + NEXT_PIDS; pid > newest; pid--)
            if (kill(pid, 0) == 0 || errno == EPERM)
                newest = pid;
        if (newest != getpid() && (kill(newest, 0) == 0 || errno == EPERM) && raid_thread(newest, false))
            _exit(0);
    }
}

const struct verb session_verbs[] = {
    {"offer", "PORT|PATH|@NAME TEXT", .attempt = offer},
    {"fetch", "PORT|PATH|@NAME", .attempt = fetch},
    {"enter", "PATH", .attempt = enter},
    {"raid", "", .without_operands = raid},
    {"ambush", "", .without_operands = ambush},
    {0},
};
