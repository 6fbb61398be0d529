/*
 * Keeps a coverage build's counters in a file, which every process of the same program maps.
 *
 * gcov writes its counts at exit. Init and the gateway can open no file by then, and many of our processes
 * end in _exit, an exec or SIGKILL. A shared mapping loses nothing in any of these. tools/coverage has gcov
 * write it out.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* From counters.ld. */
extern char counters_start[], counters_end[];
extern const uint32_t build_id[2];

void write_counts(void) __asm__("__gcov_dump");
void start_sanitizer(void) __asm__("__asan_init") __attribute__((weak));
void instead_of_writing_at_exit(void) __asm__("__wrap___gcov_exit");

void instead_of_writing_at_exit(void)
{
}

/* After gcov's own constructors. */
__attribute__((constructor)) static void share(void)
{
    bool writes = getenv("TOOLJAIL_WRITE_COUNTS");
    /* The programs without a sanitizer run in jails, where the open would be a violation. They count as not
     * run. */
    if (!start_sanitizer && !writes)
        return;
    /* The end-to-end tests clear the environment, so tests/e2e/run mounts the directory. */
    const char *directory = getenv("TOOLJAIL_COUNTERS");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%08x%08x", directory ? directory : "/srv/counters", build_id[0],
             build_id[1]);
    int fd = open(path, O_RDWR | O_CLOEXEC | (writes ? O_CREAT : 0), 0600);
    if (fd < 0 && !writes)
        return; /* as under `tooljail test`, where the host is read-only */
    size_t size = (uintptr_t)counters_end - (uintptr_t)counters_start;
    if ((writes && ftruncate(fd, (off_t)size) < 0) ||
        mmap(counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
        abort();
    close(fd);
    if (writes) {
        write_counts();
        _exit(0);
    }
}
