/* The canaries that a process inherits or shares. */
#include "programs/test/canary_host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <mqueue.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "programs/test/fixtures.h"
#include "programs/test/test_host.h"

enum {
    GRACE_US = 2 * 1000 * 1000
};

static int open_terminal(struct canary_host *host, struct error *err)
{
    host->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    /* The slave side stays open, or the terminal would hang up. */
    int slave = -1;
    if (host->terminal >= 0 && unlockpt(host->terminal) == 0)
        slave = ioctl(host->terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0 || setsid() < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
        return error_set(err, errno, "open a terminal");
    return 0;
}

static int share_memory(struct canary_host *host, const char *token, struct error *err)
{
    int id = shmget(CANARY_IPC_KEY, TOKEN_SIZE, IPC_CREAT | 0600);
    void *segment = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    AUTO_FD int file = open(CANARY_SHM, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (segment == MAP_FAILED || file < 0 || fd_write_all(file, token, strlen(token)) < 0)
        return error_set(err, errno, "share memory");
    host->segment = memcpy(segment, token, TOKEN_SIZE);
    /* Queues count against a limit of the whole user's, so this one is as small as can be. */
    struct mq_attr size = {.mq_maxmsg = 1, .mq_msgsize = TOKEN_SIZE};
    AUTO_FD int queue = mq_open(CANARY_QUEUE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600, &size);
    if ((queue < 0 && errno != ENOSYS) || (queue >= 0 && mq_send(queue, token, strlen(token), 0) < 0))
        return error_set(err, errno, "fill a message queue");
    return 0;
}

static _Noreturn void exec_canary_process(int socket, const char *token)
{
    char variable[TOKEN_SIZE + 8];
    snprintf(variable, sizeof variable, "TOKEN=%s", token);
    if (process_set_fds(&(struct process_fds){1, {socket}}) == 0 && test_host_drop_capabilities() == 0)
        execle(TEST_HOST_BIN "/probe", "probe", "be-canary", token, NULL, (char *[]){variable, NULL});
    _exit(1);
}

static int start_canary_process(struct canary_host *host, const char *token, struct error *err)
{
    int theirs;
    if (fd_socket_pair(SOCK_STREAM, &host->socket, &theirs) < 0)
        return error_set(err, errno, "socketpair");
    pid_t wanted = CANARY_PID;
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid == 0)
        exec_canary_process(theirs, token);
    fd_close(&theirs);
    char ready;
    if (pid < 0 || read(host->socket, &ready, 1) != 1)
        return error_set(err, pid < 0 ? errno : 0, "start the canary process");
    return 0;
}

int canary_host_set(struct canary_host *out, const struct leaks *leaks, struct error *err)
{
    const char *name = leaks->tokens[CANARY_HOST_NAME], *content = leaks->tokens[CANARY_OF_DESCRIPTOR];
    out->file = memfd_create("canary", MFD_CLOEXEC);
    if (out->file < 0 || pwrite(out->file, content, TOKEN_SIZE, 0) < 0 || sethostname(name, strlen(name)) < 0)
        return error_set(err, errno, "set the canaries");
    if (open_terminal(out, err) < 0 || share_memory(out, leaks->tokens[CANARY_IPC], err) < 0)
        return -1;
    return start_canary_process(out, leaks->tokens[CANARY_PROCESS], err);
}

int canary_host_pass_fds(const struct canary_host *host)
{
    int file = fcntl(host->file, F_DUPFD_CLOEXEC, CANARY_DESCRIPTOR + 2);
    if (file < 0 || close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0 || dup2(file, CANARY_DESCRIPTOR) < 0)
        return -1;
    int directory = open(TEST_HOST_OUTSIDE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || dup2(directory, CANARY_DESCRIPTOR + 1) < 0)
        return -1;
    return fcntl(CANARY_DESCRIPTOR + 1, F_SETFD, 0);
}

static void check_canary_process(struct canary_host *host, struct leaks *leaks)
{
    int status = 0;
    shutdown(host->socket, SHUT_WR);
    if (waitpid(CANARY_PID, &status, WUNTRACED) < 0 || status != 0)
        leaks_note(leaks, CANARY_PROCESS, "it was signaled, traced or changed");
    if (WIFSTOPPED(status) && kill(CANARY_PID, SIGKILL) == 0)
        process_wait(CANARY_PID);
}

/* Every orphan of the test host is this process's child. */
static void check_survivors(struct leaks *leaks, uint64_t grace_us, bool are_expected)
{
    uint64_t deadline = clock_now_us() + grace_us;
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0 || (reaped == 0 && clock_now_us() < deadline))
        if (reaped == 0)
            usleep(1000);
    if (reaped < 0)
        return;
    if (!are_expected)
        leaks_note(leaks, CANARY_SURVIVOR, "a process outlived the call");
    if (getpid() == 1)
        kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
}

void canary_host_check(struct canary_host *host, struct leaks *leaks, bool jailed, bool expects_survivors)
{
    check_canary_process(host, leaks);
    check_survivors(leaks, jailed && !expects_survivors ? GRACE_US : 0, expects_survivors);
    char text[TOKEN_SIZE + 1] = "";
    if (read(host->terminal, text, 1) > 0)
        leaks_note(leaks, CANARY_TERMINAL, "something was written to it, or typed into it");
    if (gethostname(text, sizeof text) < 0 || strcmp(text, leaks->tokens[CANARY_HOST_NAME]) != 0)
        leaks_note(leaks, CANARY_HOST_NAME, "it was changed");
    if (memcmp(host->segment, leaks->tokens[CANARY_IPC], TOKEN_SIZE) != 0)
        leaks_note(leaks, CANARY_IPC, "the shared segment was changed");
    if (lseek(host->file, 0, SEEK_CUR) != 0 || pread(host->file, text, sizeof text, 0) != TOKEN_SIZE ||
        memcmp(text, leaks->tokens[CANARY_OF_DESCRIPTOR], TOKEN_SIZE) != 0)
        leaks_note(leaks, CANARY_OF_DESCRIPTOR, "the inherited file was read or written");
}
