/*
 * Uses up a bounded amount of one resource, for the tests of the limits.
 *
 * usage: tooljail-flood [STEP AMOUNT]...     with the steps of the table below, in order
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static int must(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static void touch(volatile char *memory, size_t mib)
{
    if (memory == MAP_FAILED)
        err(1, "map");
    for (size_t offset = 0; offset < mib * MIB; offset += 4096)
        memory[offset] = 1;
}

static void fill(int fd, size_t mib)
{
    static const char block[1 << 16];
    for (size_t done = 0; done < mib * MIB;)
        done += (size_t)must((int)write(fd, block, sizeof block), "write");
}

static void fill_mapped(int fd, size_t mib)
{
    must(ftruncate(fd, (off_t)(mib * MIB)), "ftruncate");
    touch(mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), mib);
}

static int new_file(const char *directory)
{
    char path[32];
    snprintf(path, sizeof path, "%s/flood.XXXXXX", directory);
    return must(mkstemp(path), path);
}

static void heap(size_t mib)
{
    touch(mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), mib);
}

static void shared(size_t mib)
{
    touch(mmap(NULL, mib * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), mib);
}

static void memfd(size_t mib)
{
    fill(must(memfd_create("flood", 0), "memfd_create"), mib);
}

static void mapped_memfd(size_t mib)
{
    fill_mapped(must(memfd_create("flood", 0), "memfd_create"), mib);
}

static void scratch(size_t mib)
{
    fill(new_file("/tmp"), mib);
}

static void mapped_scratch(size_t mib)
{
    fill_mapped(new_file("/dev/shm"), mib);
}

static void disk(size_t mib)
{
    fill(new_file("."), mib);
}

/* Reads a sparse file in the workdir through a mapping. */
static void mapped_disk(size_t mib)
{
    int fd = new_file(".");
    must(ftruncate(fd, (off_t)(mib * MIB)), "ftruncate");
    const volatile char *memory = mmap(NULL, mib * MIB, PROT_READ, MAP_SHARED, fd, 0);
    for (size_t offset = 0; offset < mib * MIB; offset += 4096)
        (void)memory[offset];
}

static void *new_segment(size_t mib)
{
    void *memory = shmat(must(shmget(IPC_PRIVATE, mib * MIB, 0600), "shmget"), NULL, 0);
    touch(memory, mib);
    return memory;
}

static void mapped_segment(size_t mib)
{
    new_segment(mib);
}

static void segments(size_t mib)
{
    while (mib--)
        shmdt(new_segment(1));
}

static void hold(size_t ms)
{
    nanosleep(&(struct timespec){.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000},
              NULL);
}

static void spin(size_t ms)
{
    while ((size_t)clock() < ms * (CLOCKS_PER_SEC / 1000))
        for (volatile int i = 0; i < 100000; i++) {
        }
}

static int hold_in_child(void *ms)
{
    hold(*(size_t *)ms);
    return 0;
}

/* As posix_spawn does, but with a child that lingers. */
static void lend_memory(size_t ms)
{
    _Alignas(16) char stack[1 << 16];
    must(clone(hold_in_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &ms), "clone");
}

/* Does the remaining steps in COUNT children at once. */
static void parallel(size_t count)
{
    while (count--)
        if (must(fork(), "fork") == 0)
            return;
    for (int status; wait(&status) > 0;)
        if (status)
            exit(1);
    exit(0);
}

/* Does the remaining steps in COUNT children, one after the other. */
static void serial(size_t count)
{
    while (count--) {
        if (must(fork(), "fork") == 0)
            return;
        wait(NULL);
    }
    exit(0);
}

/* Does the remaining steps in a daemon: an orphan that leads a session, and holds no stream. */
static void detach(size_t unused)
{
    (void)unused;
    if (must(fork(), "fork") > 0)
        exit(0);
    setsid();
    close_range(0, 2, 0);
}

/* Moves to a new PID over and over, for MS. A byte goes to `hops` at every hundredth. The tracer sees none.
 */
static void hop(size_t ms)
{
    int hops = must(open("hops", O_WRONLY | O_CREAT | O_APPEND, 0600), "hops");
    time_t end = time(NULL) + (time_t)(ms / 1000);
    for (size_t count = 0; time(NULL) < end; count++) {
        if (count % 100 == 0)
            must((int)write(hops, ".", 1), "write");
        if (syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, NULL, NULL, NULL, NULL) > 0)
            _exit(0);
        setsid();
    }
}

static void leave_marker(size_t unused)
{
    (void)unused;
    must(unshare(CLONE_NEWUSER | CLONE_NEWUTS), "unshare");
}

/* The next two print how many of COUNT they got. */
static void forks(size_t count)
{
    size_t made = 0;
    for (pid_t child; made < count && (child = fork()) >= 0; made++)
        if (child == 0)
            _exit(pause());
    printf("%zu\n", made);
}

static void opens(size_t count)
{
    size_t made = 0;
    while (made < count && dup(0) >= 0)
        made++;
    printf("%zu\n", made);
}

static void *sleeper(void *unused)
{
    pause();
    return unused;
}

static void threads(size_t count)
{
    size_t made = 0;
    for (pthread_t thread; made < count && pthread_create(&thread, NULL, sleeper, NULL) == 0;)
        made++;
    printf("%zu\n", made);
}

static void dumpable(size_t value)
{
    must(prctl(PR_SET_DUMPABLE, value), "prctl");
}

static void huge_pages(size_t value)
{
    must(prctl(PR_SET_THP_DISABLE, !value, 0, 0, 0), "prctl");
}

static void reaps(size_t value)
{
    signal(SIGCHLD, value ? SIG_DFL : SIG_IGN);
}

/* clang-format off */
static const struct step {
    const char *name;
    void (*run)(size_t amount);
} steps[] = {
    /* MiB */
    {"heap", heap}, {"shared", shared}, {"memfd", memfd}, {"mapped-memfd", mapped_memfd},
    {"scratch", scratch}, {"mapped-scratch", mapped_scratch}, {"disk", disk}, {"mapped-disk", mapped_disk},
    {"segments", segments}, {"mapped-segment", mapped_segment},
    /* Milliseconds */
    {"hold", hold}, {"spin", spin}, {"lend-memory", lend_memory}, {"hop", hop},
    /* A count */
    {"parallel", parallel}, {"serial", serial}, {"forks", forks}, {"threads", threads}, {"opens", opens},
    /* 0 or 1. So is "main-thread": 0 goes on in a thread with its own descriptors, and ends the main one */
    {"dumpable", dumpable}, {"huge-pages", huge_pages}, {"reaps", reaps},
    /* Any */
    {"detach", detach}, {"leave-marker", leave_marker},
    {NULL, NULL},
};
/* clang-format on */

static void *run_in_thread(void *words);

static void run_steps(char **words)
{
    for (; words[0] && words[1]; words += 2) {
        pthread_t thread;
        if (strcmp(words[0], "main-thread") == 0 &&
            pthread_create(&thread, NULL, run_in_thread, words + 2) == 0)
            pthread_exit(NULL);
        const struct step *step = steps;
        while (step->name && strcmp(step->name, words[0]) != 0)
            step++;
        if (!step->name)
            errx(2, "unknown step %s", words[0]);
        step->run(strtoul(words[1], NULL, 10));
    }
    exit(0);
}

static void *run_in_thread(void *words)
{
    must(unshare(CLONE_FILES), "unshare");
    run_steps(words);
    return NULL;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    run_steps(argv + (argc > 0));
}
