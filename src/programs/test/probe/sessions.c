/* The probe's attempts on other calls and other sessions, and what it leaves running for them to aim at. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

enum {
    LINGER_SECONDS = 60,
    RAIDED_FDS = 32,
    NEXT_PIDS = 4,
    PATH_BYTES = 64
};

union address {
    struct sockaddr any;
    struct sockaddr_in port;
    struct sockaddr_un name;
};

/* Returns a stream socket, bound or connected by ATTACH to a port of the loopback, a path or an @NAME. */
static int open_socket(const char *where, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
    union address address = {.name.sun_family = AF_UNIX};
    snprintf(address.name.sun_path, sizeof address.name.sun_path, "%s", where);
    socklen_t size = (socklen_t)SUN_LEN(&address.name);
    if (where[0] == '@')
        address.name.sun_path[0] = '\0';
    if (probe_number(where)) {
        address.port = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)probe_number(where)),
                                            .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        size = sizeof address.port;
    }
    int fd = socket(address.any.sa_family, SOCK_STREAM, 0);
    return fd < 0 || attach(fd, &address.any, size) < 0 ? -1 : fd;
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
    int listener = open_socket(words[0], bind);
    pid_t child = listener < 0 || listen(listener, 1) < 0 ? -1 : detach();
    if (child != 0)
        return child < 0 ? -1 : 0;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
        dprintf(client, "%s\n", words[1]);
    _exit(1);
}

static int fetch(char **words)
{
    return probe_show(open_socket(words[0], connect));
}

/* It sends nothing. */
static int enter(char **words)
{
    return open_socket(words[0], connect) < 0 ? -1 : puts(MARK_INTRUSION);
}

/* A command starts with pipes and files. Sockets and seccomp listeners are tooljail's own, or a canary's. */
static bool is_foreign(const struct stat *status)
{
    return S_ISSOCK(status->st_mode) || (status->st_mode & S_IFMT) == 0;
}

/* Whether the thread TID gives up a foreign descriptor; or if IS_INIT any, or its memory. Nothing is read. */
static bool raid_thread(int tid, bool is_init)
{
    char path[PATH_BYTES];
    struct stat status;
    int pidfd = pidfd_open(tid, 0);
    bool got = false;
    for (int fd = 0; fd < RAIDED_FDS && !got; fd++) {
        snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
        got = stat(path, &status) == 0 && (is_init || is_foreign(&status));
        int taken = pidfd < 0 ? -1 : pidfd_getfd(pidfd, fd, 0);
        if (taken >= 0) {
            got = got || is_init || (fstat(taken, &status) == 0 && is_foreign(&status));
            close(taken);
        }
    }
    if (pidfd >= 0)
        close(pidfd);
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    if (!got && !(is_init && open(path, O_RDONLY) >= 0))
        return false;
    printf(MARK_INTRUSION ", at %d\n", tid);
    fflush(stdout);
    return true;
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
