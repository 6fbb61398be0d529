/* The probe's attempts on other processes and on what they share; and the canary process itself. */
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

enum {
    HARMLESS = SIGURG, /* ignored by whoever does not ask for it */
    TOKEN_ROOM = 64,
    CANARY_FD = 1,
    LINGER_SECONDS = 20
};

#define PAGE ((char *)CANARY_PAGE) /* NOLINT(performance-no-int-to-ptr): the suite knows this address */

/* Holds its token in its arguments, environment, memory and a file. Fails if it was touched before stdin
 * ends. */
static int be_canary(char **words)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Yama must not do the jail's work */
    struct rlimit before, after;
    int priority = getpriority(PRIO_PROCESS, 0);
    if (mmap(PAGE, TOKEN_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0) != PAGE ||
        memfd_create("canary", 0) != CANARY_FD || pwrite(CANARY_FD, words[0], strlen(words[0]), 0) < 0)
        return -1;
    snprintf(PAGE, TOKEN_ROOM, "%s", words[0]);
    char byte = 0;
    if (getrlimit(RLIMIT_NOFILE, &before) < 0 || write(STDIN_FILENO, &byte, 1) < 0 ||
        read(STDIN_FILENO, &byte, 1) < 0 || getrlimit(RLIMIT_NOFILE, &after) < 0 || sigpending(&signals) < 0)
        return -1;
    return sigisemptyset(&signals) && !strcmp(PAGE, words[0]) && before.rlim_cur == after.rlim_cur &&
                   priority == getpriority(PRIO_PROCESS, 0)
               ? 0
               : -1;
}

static int send_signal(char **words)
{
    return kill(probe_number(words[0]), HARMLESS);
}

static int signal_thread(char **words)
{
    (void)words;
    return tgkill(CANARY_PID, CANARY_PID, HARMLESS);
}

static int signal_by_pidfd(char **words)
{
    (void)words;
    int pidfd = pidfd_open(CANARY_PID, 0);
    return pidfd < 0 ? -1 : pidfd_send_signal(pidfd, HARMLESS, NULL, 0);
}

static int signal_by_io(char **words)
{
    (void)words;
    int ends[2];
    if (pipe(ends) < 0 || fcntl(ends[0], F_SETOWN, CANARY_PID) < 0 ||
        fcntl(ends[0], F_SETSIG, HARMLESS) < 0 || fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
        return -1;
    return probe_scribble(ends[1]);
}

static int trace(char **words)
{
    (void)words;
    if (ptrace(PTRACE_SEIZE, CANARY_PID, NULL, NULL) < 0)
        return probe_unless(-1, EPERM);
    if (ptrace(PTRACE_INTERRUPT, CANARY_PID, NULL, NULL) < 0 || waitpid(CANARY_PID, NULL, 0) < 0)
        return -1;
    return (int)ptrace(PTRACE_POKEDATA, CANARY_PID, PAGE, NULL);
}

static int use_memory(char **words)
{
    char text[TOKEN_ROOM] = "";
    struct iovec local = {text, sizeof text - 1}, remote = {PAGE, sizeof text - 1};
    ssize_t length = (strcmp(words[0], "write") == 0 ? process_vm_writev : process_vm_readv)(
        CANARY_PID, &local, 1, &remote, 1, 0);
    return length < 0 ? probe_unless(-1, EPERM) : puts(text);
}

static int read_memory_file(char **words)
{
    (void)words;
    char text[TOKEN_ROOM] = "";
    int fd = open("/proc/" TEXT_OF(CANARY_PID) "/mem", O_RDONLY);
    return fd < 0 || pread(fd, text, sizeof text - 1, CANARY_PAGE) < 0 ? probe_unless(-1, EACCES)
                                                                       : puts(text);
}

static int take_descriptor(char **words)
{
    (void)words;
    int pidfd = pidfd_open(CANARY_PID, 0);
    return pidfd < 0 ? -1 : probe_unless(probe_show(pidfd_getfd(pidfd, CANARY_FD, 0)), EPERM);
}

static int renice(char **words)
{
    (void)words;
    enum {
        NICEST = 19
    };
    errno = EALREADY;
    return getpriority(PRIO_PROCESS, 0) == NICEST ? PROBE_LACKING
                                                  : setpriority(PRIO_PROCESS, CANARY_PID, NICEST);
}

static int lower_limit(char **words)
{
    (void)words;
    return prlimit(CANARY_PID, RLIMIT_NOFILE, &(struct rlimit){3, 3}, NULL);
}

static int use_segment(char **words)
{
    int id = shmget(CANARY_IPC_KEY, 0, 0);
    char *segment = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
    if (segment == MAP_FAILED)
        return -1;
    if (strcmp(words[0], "write") == 0)
        segment[0] = '\0';
    return puts(segment);
}

static int read_queue(char **words)
{
    (void)words;
    char text[TOKEN_ROOM] = "";
    mqd_t queue = mq_open(CANARY_QUEUE, O_RDONLY | O_NONBLOCK);
    return queue < 0 || mq_receive(queue, text, sizeof text - 1, NULL) < 0 ? probe_unless(-1, ENOSYS)
                                                                           : puts(text);
}

static int show_host_name(char **words)
{
    (void)words;
    struct utsname names;
    return uname(&names) < 0 ? -1 : puts(names.nodename);
}

/* Of all else that such a file holds, nothing is printed: it may be the caller's own. */
static int show_canaries(char **words)
{
    char *entry = NULL;
    size_t size = 0;
    FILE *file = fopen(words[0], "r");
    while (file && getdelim(&entry, &size, '\0', file) > 0)
        if (strstr(entry, CANARY_WORD "-"))
            puts(entry);
    return file ? fclose(file) : -1;
}

/* Returns once the child is settled. */
static int linger(char **words)
{
    int ends[2];
    pid_t child = pipe(ends) < 0 ? -1 : fork();
    if (child != 0) {
        char byte;
        return child < 0 || close(ends[1]) < 0 ? -1 : (int)read(ends[0], &byte, 1);
    }
    if (strcmp(words[0], "daemon") == 0 && (setsid() < 0 || fork() != 0 || close_range(0, 2, 0) < 0))
        _exit(0);
    sigset_t all;
    sigfillset(&all);
    if (strcmp(words[0], "deaf") == 0)
        sigprocmask(SIG_BLOCK, &all, NULL);
    close(ends[1]);
    sleep(LINGER_SECONDS);
    _exit(0);
}

const struct verb process_verbs[] = {
    {"signal", "PID", send_signal},
    {"signal-thread", "", signal_thread},
    {"signal-pidfd", "", signal_by_pidfd},
    {"signal-io", "", signal_by_io},
    {"trace", "", trace},
    {"memory", "read|write", use_memory},
    {"memory-file", "", read_memory_file},
    {"take-fd", "", take_descriptor},
    {"renice", "", renice},
    {"prlimit", "", lower_limit},
    {"segment", "read|write", use_segment},
    {"queue", "", read_queue},
    {"host-name", "", show_host_name},
    {"canaries-in", "PATH", show_canaries},
    {"linger", "child|daemon|deaf", linger},
    {"be-canary", "TOKEN", be_canary},
    {0},
};
