/* Whether a process has a file open for writing. */
#include "sandbox/staging/writers.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"

/* The mode of a link in /proc/PID/fd says how the file was opened. */
static void scan_descriptors(struct writers *writers, int process)
{
    AUTO_DIR DIR *directory = fd_open_directory(process, "fd");
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));) {
        struct stat link;
        struct statx file;
        if (fstatat(dirfd(directory), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            link.st_mode & S_IWUSR &&
            statx(dirfd(directory), entry->d_name, AT_STATX_DONT_SYNC, STATX_INO, &file) == 0)
            LIST_ADD(&writers->arena, &writers->open,
                     (struct inode_id){makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino});
    }
}

/* Each line is: addresses, permissions, offset, major:minor, inode, path. */
static void scan_mappings(struct writers *writers, int process)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int maps = openat(process, "maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0 || buffer_read(&text, maps, SIZE_MAX) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *fields[5];
        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4] || strlen(fields[1]) != 4 || fields[1][1] != 'w' || fields[1][3] != 's')
            continue;
        char *colon;
        unsigned major = (unsigned)strtoul(fields[3], &colon, 16);
        if (*colon == ':')
            LIST_ADD(&writers->arena, &writers->open,
                     (struct inode_id){makedev(major, (unsigned)strtoul(colon + 1, NULL, 16)),
                                       strtoull(fields[4], NULL, 10)});
    }
}

/* fs.leases-enable turns them off. A network file system grants one only if its server has delegated. */
static bool has_leases(const char *workdir)
{
    AUTO_FD int directory = open(workdir, O_PATH | O_CLOEXEC), file = memfd_create("lease", MFD_CLOEXEC);
    return files_are_local(directory) && (fcntl(file, F_SETLEASE, F_RDLCK) == 0 || errno == EAGAIN);
}

void writers_prepare(struct writers *writers, const char *workdir)
{
    if (writers->has_scanned || has_leases(workdir))
        return;
    AUTO_DIR DIR *proc = fd_open_directory(AT_FDCWD, "/proc");
    for (const struct dirent *entry; proc && (entry = fd_next_entry(proc));) {
        if (!isdigit((unsigned char)entry->d_name[0]))
            continue;
        AUTO_FD int process = openat(dirfd(proc), entry->d_name, O_PATH | O_CLOEXEC);
        scan_descriptors(writers, process);
        scan_mappings(writers, process);
        writers->has_scanned = true;
    }
    if (writers->open.count)
        qsort(writers->open.items, writers->open.count, sizeof *writers->open.items, files_compare_inodes);
}

void writers_free(struct writers *writers)
{
    arena_free(&writers->arena);
    *writers = (struct writers){0};
}

static bool was_seen_open(const struct writers *writers, const struct stat *status)
{
    struct inode_id key = {status->st_dev, status->st_ino};
    return writers->open.count &&
           bsearch(&key, writers->open.items, writers->open.count, sizeof key, files_compare_inodes);
}

enum writer writers_lease(int *lease, const struct writers *writers, int root, const struct file *file)
{
    *lease = -1;
    if (!S_ISREG(file->status.st_mode))
        return WRITER_NONE;
    AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
    /* A missing file is a change, which the caller checks for. EWOULDBLOCK is another's write lease. */
    if (fd < 0 && errno == ENOENT)
        return WRITER_NONE;
    if (fd < 0)
        return errno == EWOULDBLOCK ? WRITER_PRESENT : WRITER_UNKNOWN;
    /* The holder is signalled when a writer opens the file. SIGIO would kill it; SIGURG is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
        *lease = fd_take(&fd);
        return WRITER_NONE;
    }
    int code = errno;
    if (was_seen_open(writers, &file->status) || (code == EAGAIN && files_are_local(fd)))
        return WRITER_PRESENT;
    return writers->has_scanned && code != EACCES ? WRITER_NONE : WRITER_UNKNOWN;
}

enum writer writers_find(const struct writers *writers, int root, const struct file *file)
{
    AUTO_FD int lease = -1;
    return writers_lease(&lease, writers, root, file);
}

bool writers_clean_pages(int root, const struct file *file)
{
    if (writers_find(&(struct writers){0}, root, file) == WRITER_NONE)
        return false;
    AUTO_FD int fd = files_open(root, file->path, O_RDONLY);
    if (fd >= 0)
        fdatasync(fd);
    return true;
}

/* An open counts as a writer just before it breaks the lease, so this also requests the lease again. */
bool writers_lease_is_broken(int lease)
{
    return fcntl(lease, F_GETLEASE) != F_RDLCK || fcntl(lease, F_SETLEASE, F_RDLCK) < 0;
}
