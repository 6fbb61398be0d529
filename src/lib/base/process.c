/* Child processes: starting a program, forking, and waiting. */
#include "lib/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"

static void close_copies(struct process_fds *copies)
{
    for (size_t i = 0; i < copies->count; i++)
        fd_close(&copies->items[i]);
}

/* Copies each descriptor to a number above the child's, so that placing one cannot overwrite another. */
static int copy_above(struct process_fds *copies, const struct process_fds *fds)
{
    for (size_t i = 0; i < fds->count; i++) {
        AUTO_FD int null = -1;
        int source = fds->items[i];
        if (source < 0) {
            null = open("/dev/null", O_RDWR | O_CLOEXEC);
            source = null;
        }
        if (source < 0)
            return -1;
        if ((copies->items[copies->count++] = fcntl(source, F_DUPFD_CLOEXEC, (int)fds->count)) < 0)
            return -1;
    }
    return 0;
}

/* Returns an errno value. */
static int add_file_actions(posix_spawn_file_actions_t *actions, const struct process_fds *copies,
                            const char *directory)
{
    int code = 0;
    if (directory)
        code = posix_spawn_file_actions_addchdir_np(actions, directory);
    for (size_t i = 0; code == 0 && i < copies->count; i++)
        code = posix_spawn_file_actions_adddup2(actions, copies->items[i], (int)i);
    if (code == 0)
        code = posix_spawn_file_actions_addclosefrom_np(actions, (int)copies->count);
    return code;
}

pid_t process_spawn(const struct process_spec *spec)
{
    __attribute__((cleanup(close_copies))) struct process_fds copies = {0};
    if (copy_above(&copies, &spec->fds) < 0)
        return -1;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    short flags =
        spec->keep_ignored ? POSIX_SPAWN_SETSIGMASK : POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    if (spec->new_session)
        flags |= POSIX_SPAWN_SETSID;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, flags);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    static const char *const empty[] = {NULL};
    pid_t child = -1;
    int code = add_file_actions(&actions, &copies, spec->directory);
    if (code == 0)
        code = posix_spawnp(&child, spec->argv[0], &actions, &attributes, (char *const *)spec->argv,
                            (char *const *)(spec->environment ? spec->environment : empty));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = code;
    return code == 0 ? child : -1;
}

pid_t process_fork(void)
{
    pid_t parent = getpid(), child = fork();
    /* If the parent died before the prctl, no signal will come. */
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(125);
    return child;
}

int process_set_fds(const struct process_fds *fds)
{
    struct process_fds copies = {0};
    if (copy_above(&copies, fds) < 0)
        return -1;
    for (size_t i = 0; i < copies.count; i++)
        if (dup2(copies.items[i], (int)i) < 0)
            return -1;
    return close_range((unsigned)copies.count, ~0U, 0);
}

int process_reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    if (signal(SIGPIPE, SIG_DFL) == SIG_ERR)
        return -1;
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

int process_wait(pid_t child)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -1;
    return status;
}

sigset_t process_signal_set(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++)
        sigaddset(&set, *signals);
    return set;
}
