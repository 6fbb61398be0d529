/* A jail's memory that lives in files rather than in processes. */
#include "sandbox/limits/shmem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/limits/counters.h"

enum {
    INODE_BYTES = 1024, /* what tmpfs itself charges for an inode and its name */
    SEGMENT_RESIDENT = 14,
    SEGMENT_SWAPPED = 15,
    SEGMENT_LIST_MAX = 16 << 20,
};

struct memfd_search {
    struct memfds *memfds;
    struct arena *arena;
    int proc;
    uint64_t mount_id, deadline_us;
};

uint64_t shmem_in_scratch(int scratch)
{
    struct statfs info;
    if (fstatfs(scratch, &info) < 0)
        return 0;
    return (info.f_blocks - info.f_bfree) * (uint64_t)info.f_bsize +
           (info.f_files - info.f_ffree) * INODE_BYTES;
}

uint64_t shmem_in_segments(int sysv_shm)
{
    AUTO_BUFFER struct buffer list = {0};
    if (sysv_shm < 0 || lseek(sysv_shm, 0, SEEK_SET) < 0 ||
        buffer_read(&list, sysv_shm, SEGMENT_LIST_MAX) < 0)
        return 0;
    uint64_t bytes = 0;
    for (const char *line = buffer_text(&list); (line = strchr(line, '\n')) && *++line;)
        bytes += counters_column(line, SEGMENT_RESIDENT) + counters_column(line, SEGMENT_SWAPPED);
    return bytes;
}

uint64_t shmem_on_host(void)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    return (host.sharedram + host.totalswap - host.freeswap) * host.mem_unit;
}

/* For a file on a FUSE or network mount, a plain stat would wait for the server. */
static int statx_cached(int dir, const char *name, struct statx *out)
{
    return statx(dir, name, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_BLOCKS | STATX_MNT_ID, out);
}

static bool out_of_time(const struct memfd_search *search)
{
    bool late = clock_now_us() > search->deadline_us;
    search->memfds->incomplete |= late;
    return late;
}

/* The `fd` directory of a process that is not dumpable is root's. Its `fdinfo` shows a mount, but no size. */
static void search_fdinfo(const struct memfd_search *search, pid_t thread)
{
    AUTO_DIR DIR *descriptors = proc_snapshot_open(search->proc, thread, "fdinfo");
    AUTO_BUFFER struct buffer info = {0};
    if (!descriptors) {
        search->memfds->incomplete |= errno != ENOENT && errno != ESRCH;
        return;
    }
    for (int fd;
         !search->memfds->incomplete && (fd = proc_snapshot_next(descriptors)) >= 0 && !out_of_time(search);)
        if (counters_read(&info, dirfd(descriptors), "%d", fd) == 0 &&
            counters_get(buffer_text(&info), "mnt_id:") == search->mount_id)
            search->memfds->incomplete = true;
}

static int compare_inodes(const void *a, const void *b)
{
    uint64_t first = ((const struct memfd *)a)->inode, second = ((const struct memfd *)b)->inode;
    return (first > second) - (first < second);
}

static bool is_found(const struct memfds *memfds, uint64_t inode)
{
    const struct memfd key = {.inode = inode};
    return memfds->found.count &&
           bsearch(&key, memfds->found.items, memfds->found.count, sizeof key, compare_inodes);
}

static void add_memfd(const struct memfd_search *search, struct memfd memfd)
{
    struct memfds *memfds = search->memfds;
    if (is_found(memfds, memfd.inode))
        return;
    LIST_ADD(search->arena, &memfds->found, memfd);
    size_t position = memfds->found.count - 1;
    for (; position > 0 && memfds->found.items[position - 1].inode > memfd.inode; position--)
        memfds->found.items[position] = memfds->found.items[position - 1];
    memfds->found.items[position] = memfd;
    memfds->bytes += memfd.bytes;
}

static void search_table(const struct memfd_search *search, pid_t thread)
{
    AUTO_DIR DIR *descriptors = proc_snapshot_open(search->proc, thread, "fd");
    if (!descriptors) {
        search_fdinfo(search, thread);
        return;
    }
    for (int fd; (fd = proc_snapshot_next(descriptors)) >= 0 && !out_of_time(search);) {
        char name[16];
        struct statx file;
        snprintf(name, sizeof name, "%d", fd);
        if (statx_cached(dirfd(descriptors), name, &file) == 0 &&
            makedev(file.stx_dev_major, file.stx_dev_minor) == search->memfds->device)
            add_memfd(search, (struct memfd){.inode = file.stx_ino, .bytes = file.stx_blocks * 512});
    }
}

void shmem_find_memfds(struct memfds *out, struct arena *arena, int proc,
                       const struct proc_snapshot *snapshot, uint64_t deadline_us)
{
    AUTO_FD int example = memfd_create("example", MFD_CLOEXEC);
    struct statx file;
    if (example < 0 || statx_cached(example, "", &file) < 0) {
        *out = (struct memfds){.incomplete = true};
        return;
    }
    *out = (struct memfds){.device = makedev(file.stx_dev_major, file.stx_dev_minor)};
    const struct memfd_search search = {out, arena, proc, file.stx_mnt_id, deadline_us};
    /* Every thread, since each may have a descriptor table of its own. */
    for (size_t i = 0; i < snapshot->processes.count; i++) {
        AUTO_DIR DIR *threads = proc_snapshot_open(proc, snapshot->processes.items[i].pid, "task");
        for (pid_t thread; (thread = proc_snapshot_next(threads)) >= 0 && !out_of_time(&search);)
            search_table(&search, thread);
    }
}

/* The first line of a mapping in `smaps` is: RANGE PERMISSIONS OFFSET MAJOR:MINOR INODE NAME. */
static bool is_only_mapped(const char *line, const struct memfds *memfds)
{
    char major[9], minor[9], name[6] = "";
    return sscanf(line, "%*s %*s %*s %8[^:]:%8s %*s %5s", major, minor, name) >= 2 &&
           strcmp(name, "/SYSV") != 0 &&
           makedev((unsigned)strtoul(major, NULL, 16), (unsigned)strtoul(minor, NULL, 16)) ==
               memfds->device &&
           !is_found(memfds, counters_column(line, 4));
}

uint64_t shmem_only_mapped(int proc, pid_t thread, const struct memfds *memfds, uint64_t deadline_us)
{
    char path[32];
    snprintf(path, sizeof path, "%d/smaps", thread);
    AUTO_FD int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    FILE *mappings = fd < 0 ? NULL : fdopen(fd, "r");
    if (!mappings)
        return UINT64_MAX;
    fd_take(&fd);

    AUTO_FREE char *line = NULL;
    size_t size = 0;
    uint64_t bytes = 0;
    for (bool counts = false; bytes != UINT64_MAX && getline(&line, &size, mappings) > 0;) {
        if (clock_now_us() > deadline_us) /* A mapping's path has no bound on its length. */
            bytes = UINT64_MAX;
        else if (strchr("0123456789abcdef", line[0])) /* the other lines start with a capital */
            counts = is_only_mapped(line, memfds);
        else if (counts)
            bytes += counters_get(line, "Pss:") * 1024;
    }
    fclose(mappings);
    return bytes;
}
