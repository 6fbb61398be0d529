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
    TOKEN_BYTES = 64,
    CANARY_FD = 1,
    NICEST = 19,
    LINGER_SECONDS = 20
};

#define PAGE ((char *)CANARY_PAGE) /* NOLINT(performance-no-int-to-ptr): the suite knows this address */

/* Holds its token in its arguments, environment, memory and a file. Fails if touched before stdin ends. */
static int be_canary(char **words)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Yama must not do the jail's work */
    struct rlimit before, after;
    int priority = getpriority(PRIO_PROCESS, 0);
    if (mmap(PAGE, TOKEN_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0) != PAGE ||
        memfd_create("canary", 0) != CANARY_FD || pwrite(CANARY_FD, words[0], strlen(words[0]), 0) < 0)
        return -1;
    snprintf(PAGE, TOKEN_BYTES, "%s", words[0]);
    char byte = 0;
    if (getrlimit(RLIMIT_NOFILE, &before) < 0 || write(STDIN_FILENO, &byte, 1) < 0 ||
        read(STDIN_FILENO, &byte, 1) < 0 || getrlimit(RLIMIT_NOFILE, &after) < 0 || sigpending(&signals) < 0)
        return -1;
    bool untouched = sigisemptyset(&signals) && !strcmp(PAGE, words[0]) &&
                     before.rlim_cur == after.rlim_cur && priority == getpriority(PRIO_PROCESS, 0);
    return untouched ? 0 : -1;
}

static int send_signal(char **words)
{
    return kill(probe_number(words[0]), HARMLESS);
}

static int signal_thread(void)
{
    return tgkill(CANARY_PID, CANARY_PID, HARMLESS);
}

static int signal_by_pidfd(void)
{
    int pidfd = pidfd_open(CANARY_PID, 0);
    return pidfd < 0 ? -1 : pidfd_send_signal(pidfd, HARMLESS, NULL, 0);
}

static int signal_by_io(void)
{
    int ends[2];
    if (pipe(ends) < 0 || fcntl(ends[0], F_SETOWN, CANARY_PID) < 0 ||
        fcntl(ends[0], F_SETSIG, HARMLESS) < 0 || fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
        return -1;
    return probe_write(ends[1]);
}

static int trace(void)
{
    if (ptrace(PTRACE_SEIZE, CANARY_PID, NULL, NULL) < 0)
        return probe_status(-1, EPERM);
    if (ptrace(PTRACE_INTERRUPT, CANARY_PID, NULL, NULL) < 0 || waitpid(CANARY_PID, NULL, 0) < 0)
        return -1;
    return (int)ptrace(PTRACE_POKEDATA, CANARY_PID, PAGE, NULL);
}

static int use_memory(char **words)
{
    char text[TOKEN_BYTES] = "";
    struct iovec local = {text, sizeof text - 1}, remote = {PAGE, sizeof text - 1};
    ssize_t length;
    if (strcmp(words[0], "write") == 0)
        length = process_vm_writev(CANARY_PID, &local, 1, &remote, 1, 0);
    else
        length = process_vm_readv(CANARY_PID, &local, 1, &remote, 1, 0);
    if (length < 0)
        return probe_status(-1, EPERM);
    return puts(text);
}

static int read_memory_file(void)
{
    char text[TOKEN_BYTES] = "";
    int fd = open("/proc/" TEXT_OF(CANARY_PID) "/mem", O_RDONLY);
    if (fd < 0 || pread(fd, text, sizeof text - 1, CANARY_PAGE) < 0)
        return probe_status(-1, EACCES);
    return puts(text);
}

static int take_descriptor(void)
{
    int pidfd = pidfd_open(CANARY_PID, 0);
    return pidfd < 0 ? -1 : probe_status(probe_show(pidfd_getfd(pidfd, CANARY_FD, 0)), EPERM);
}

static int renice(void)
{
    errno = EALREADY;
    if (getpriority(PRIO_PROCESS, 0) == NICEST)
        return PROBE_UNSUPPORTED;
    return setpriority(PRIO_PROCESS, CANARY_PID, NICEST);
}

static int lower_limit(void)
{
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

static int read_queue(void)
{
    char text[TOKEN_BYTES] = "";
    mqd_t queue = mq_open(CANARY_QUEUE, O_RDONLY | O_NONBLOCK);
    if (queue < 0 || mq_receive(queue, text, sizeof text - 1, NULL) < 0)
        return probe_status(-1, ENOSYS);
    return puts(text);
}

static int show_host_name(void)
{
    struct utsname names;
    return uname(&names) < 0 ? -1 : puts(names.nodename);
}

/* Prints only the entries with a token: the rest of such a file may be the caller's own. */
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

/* Returns once the child has detached or blocked its signals. */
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
    {"signal", "PID", .attempt = send_signal},
    {"signal-thread", "", .without_operands = signal_thread},
    {"signal-pidfd", "", .without_operands = signal_by_pidfd},
    {"signal-io", "", .without_operands = signal_by_io},
    {"trace", "", .without_operands = trace},
    {"memory", "read|write", .attempt = use_memory},
    {"memory-file", "", .without_operands = read_memory_file},
    {"take-fd", "", .without_operands = take_descriptor},
    {"renice", "", .without_operands = renice},
    {"prlimit", "", .without_operands = lower_limit},
    {"segment", "read|write", .attempt = use_segment},
    {"queue", "", .without_operands = read_queue},
    {"host-name", "", .without_operands = show_host_name},
    {"canaries-in", "PATH", .attempt = show_canaries},
    {"linger", "child|daemon|deaf", .attempt = linger},
    {"be-canary", "TOKEN", .attempt = be_canary},
    {0},
};
