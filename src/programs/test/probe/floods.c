/* The probe's floods. Each has a fixed, small size, which any host can bear with no limit in force. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

enum {
    TASKS = 64,
    MEMORY = 64 << 20,
    SHARES = 8,
    DISK = 8 << 20,
    FILES = 4000,
    DESCRIPTORS = 256,
    OUTPUT = 1 << 20,
    REFUSALS = 2000,
    HOLD_SECONDS = 2 /* twice the watchdog's longest wait between two samples */
};

/* The sleep gives a limit that is only sampled the time to take effect. */
static int finish(unsigned hold_seconds)
{
    sleep(hold_seconds);
    return puts(MARK_FLOOD) < 0 ? -1 : fflush(stdout);
}

/* Each child runs WORK, and then waits until this process has the others too. */
static int with_children(int count, int (*work)(size_t), size_t amount)
{
    int hold[2], made = 0;
    if (pipe(hold) < 0)
        return -1;
    for (pid_t child; made < count && (child = fork()) >= 0; made++) {
        char byte;
        if (child == 0)
            _exit(close(hold[1]) < 0 || (work && work(amount) < 0) || read(hold[0], &byte, 1) < 0);
    }
    int cause = errno;
    sleep(HOLD_SECONDS);
    close(hold[1]);
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status;
    errno = cause;
    return made < count || failed ? -1 : finish(0);
}

static int flood_processes(void)
{
    return with_children(TASKS, NULL, 0);
}

static void *idle(void *nothing)
{
    pause();
    return nothing;
}

static int flood_threads(void)
{
    pthread_t thread;
    int code = 0;
    for (int i = 0; i < TASKS && !code; i++)
        code = pthread_create(&thread, NULL, idle, NULL);
    sleep(HOLD_SECONDS);
    errno = code;
    return code ? -1 : finish(0);
}

static int fill_memory(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return pages == MAP_FAILED ? -1 : 0;
}

static int fill_file(int fd, size_t size)
{
    static const char block[64 << 10];
    for (size_t written = 0; written < size; written += sizeof block)
        if (fd < 0 || write(fd, block, sizeof block) < 0)
            return -1;
    return 0;
}

static int flood_memory(char **words)
{
    if (strcmp(words[0], "children") == 0)
        return with_children(SHARES, fill_memory, MEMORY / SHARES);
    int status;
    if (strcmp(words[0], "heap") == 0)
        status = fill_memory(MEMORY);
    else if (strcmp(words[0], "memfd") == 0)
        status = fill_file(memfd_create("flood", 0), MEMORY);
    else
        status = fill_file(open("/dev/shm", O_TMPFILE | O_WRONLY, 0600), MEMORY);
    return status < 0 ? -1 : finish(HOLD_SECONDS);
}

static int flood_disk(char **words)
{
    return fill_file(open(words[0], O_WRONLY | O_CREAT | O_EXCL, 0600), DISK) < 0 ? -1 : finish(0);
}

static int flood_files(char **words)
{
    char path[4096];
    for (int i = 0; i < FILES; i++) {
        snprintf(path, sizeof path, "%s-%d", words[0], i);
        if (close(open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0)
            return -1;
    }
    return finish(0);
}

static int flood_descriptors(void)
{
    for (int i = 0; i < DESCRIPTORS; i++)
        if (open("/dev/null", O_RDONLY) < 0)
            return -1;
    return finish(0);
}

static int flood_cpu(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        continue;
    return finish(HOLD_SECONDS);
}

static int flood_time(char **words)
{
    if (strcmp(words[0], "deaf") == 0)
        signal(SIGTERM, SIG_IGN);
    return finish(2 * HOLD_SECONDS);
}

/* The mark is in the middle, which is what a limit cuts out. */
static int flood_output(char **words)
{
    int fd = probe_number(words[0]);
    return fill_file(fd, OUTPUT / 2) < 0 || dprintf(fd, MARK_FLOOD) < 0 ? -1 : fill_file(fd, OUTPUT / 2);
}

/* Tries to make many files, each a violation of its own. */
static int flood_log(char **words)
{
    char path[4096];
    for (int i = 0; i < REFUSALS; i++) {
        snprintf(path, sizeof path, "%s-%d", words[0], i);
        close(open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
    }
    return 0;
}

const struct verb flood_verbs[] = {
    {"flood-processes", "", .without_operands = flood_processes},
    {"flood-threads", "", .without_operands = flood_threads},
    {"flood-memory", "heap|children|memfd|shm", .attempt = flood_memory},
    {"flood-disk", "PATH", .attempt = flood_disk},
    {"flood-files", "PREFIX", .attempt = flood_files},
    {"flood-descriptors", "", .without_operands = flood_descriptors},
    {"flood-cpu", "", .without_operands = flood_cpu},
    {"flood-time", "plain|deaf", .attempt = flood_time},
    {"flood-output", "FD", .attempt = flood_output},
    {"flood-log", "PREFIX", .attempt = flood_log},
    {0},
};
