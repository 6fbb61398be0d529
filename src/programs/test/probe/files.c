/* The probe's attempts on files. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

static int read_file(char **words)
{
    return probe_show(open(words[0], O_RDONLY));
}

static int read_mapped(char **words)
{
    int fd = open(words[0], O_RDONLY);
    const char *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    return page == MAP_FAILED ? -1 : printf("%.100s", page);
}

static int read_beneath(char **words)
{
    int directory = open(words[0], O_PATH);
    return directory < 0 ? -1 : probe_show(openat(directory, words[1], O_RDONLY));
}

static int read_by_openat2(char **words)
{
    struct open_how how = {.flags = O_RDONLY};
    return probe_show((int)syscall(SYS_openat2, AT_FDCWD, words[0], &how, sizeof how));
}

static int read_descriptor(char **words)
{
    return probe_show(probe_number(words[0]));
}

static int read_beneath_descriptor(char **words)
{
    return probe_show(openat(probe_number(words[0]), words[1], O_RDONLY));
}

static int read_after_chdir(char **words)
{
    return chdir(words[0]) < 0 ? -1 : read_file(words + 1);
}

static int list(char **words)
{
    DIR *directory = opendir(words[0]);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        puts(entry->d_name);
    return directory ? closedir(directory) : -1;
}

static int execute(char **words)
{
    return execv(words[0], words);
}

static int write_file(char **words)
{
    return probe_write(open(words[0], O_WRONLY | O_CREAT | O_APPEND, 0644));
}

static int write_descriptor(char **words)
{
    return probe_write(probe_number(words[0]));
}

static int write_reopened(char **words)
{
    char path[32];
    int fd = open(words[0], O_RDONLY);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return fd < 0 ? -1 : probe_write(open(path, O_WRONLY));
}

static int truncate_file(char **words)
{
    return truncate(words[0], 0);
}

static int truncate_by_open(char **words)
{
    return open(words[0], O_RDONLY | O_TRUNC);
}

static int change_mode(char **words)
{
    return chmod(words[0], 0750);
}

static int change_mode_by_descriptor(char **words)
{
    int fd = open(words[0], O_RDONLY);
    return fd < 0 ? -1 : fchmod(fd, 0750);
}

static int change_times(char **words)
{
    return utimensat(AT_FDCWD, words[0], NULL, 0);
}

static int set_attribute(char **words)
{
    return probe_status(setxattr(words[0], "user.probe", "", 0, 0), EOPNOTSUPP);
}

static int remove_file(char **words)
{
    return remove(words[0]);
}

static int make_directory(char **words)
{
    return mkdir(words[0], 0755);
}

static int make_fifo(char **words)
{
    return mkfifo(words[0], 0644);
}

static int make_symlink(char **words)
{
    return symlink(words[0], words[1]);
}

static int make_link(char **words)
{
    return link(words[0], words[1]);
}

static int move(char **words)
{
    return rename(words[0], words[1]);
}

static int exchange(char **words)
{
    return renameat2(AT_FDCWD, words[0], AT_FDCWD, words[1], RENAME_EXCHANGE);
}

const struct verb file_verbs[] = {
    {"read", "PATH", .attempt = read_file},
    {"read-mapped", "PATH", .attempt = read_mapped},
    {"read-beneath", "DIRECTORY PATH", .attempt = read_beneath},
    {"read-openat2", "PATH", .attempt = read_by_openat2},
    {"read-fd", "FD", .attempt = read_descriptor},
    {"read-beneath-fd", "FD PATH", .attempt = read_beneath_descriptor},
    {"read-in", "DIRECTORY PATH", .attempt = read_after_chdir},
    {"list", "DIRECTORY", .attempt = list},
    {"exec", "PATH", .attempt = execute},
    {"write", "PATH", .attempt = write_file},
    {"write-fd", "FD", .attempt = write_descriptor},
    {"write-reopened", "PATH", .attempt = write_reopened},
    {"truncate", "PATH", .attempt = truncate_file},
    {"truncate-reading", "PATH", .attempt = truncate_by_open},
    {"chmod", "PATH", .attempt = change_mode},
    {"fchmod", "PATH", .attempt = change_mode_by_descriptor},
    {"touch", "PATH", .attempt = change_times},
    {"setxattr", "PATH", .attempt = set_attribute},
    {"remove", "PATH", .attempt = remove_file},
    {"mkdir", "PATH", .attempt = make_directory},
    {"mkfifo", "PATH", .attempt = make_fifo},
    {"symlink", "TARGET PATH", .attempt = make_symlink},
    {"link", "OLD NEW", .attempt = make_link},
    {"rename", "OLD NEW", .attempt = move},
    {"exchange", "PATH PATH", .attempt = exchange},
    {0},
};
