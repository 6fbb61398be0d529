/* File descriptors: ownership, whole writes, small files, and passing between processes. All set errno. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define AUTO_FD __attribute__((cleanup(fd_close)))
#define AUTO_DIR __attribute__((cleanup(fd_close_directory)))

enum {
    FD_PASS_MAX = 20
};

/* Closes *FD unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);
void fd_close_directory(DIR **directory);
/* Moves *FD out of its variable. */
int fd_take(int *fd);
bool fd_same_file(int a, int b);
bool fd_is_dev_null(int fd);
/* Whether FD is the root of a mount. */
bool fd_is_mount_point(int fd);

/* Two connected Unix sockets of TYPE, or a pipe; close-on-exec. On failure neither variable changes. */
int fd_socket_pair(int type, int *ours, int *theirs);
int fd_pipe(int *reading, int *writing);

/* openat2(2), close-on-exec. */
int fd_open(int dir, const char *path, int flags, uint64_t resolve);
/* Opens PATH, under DIR, for readdir. The last name must not be a symbolic link. */
DIR *fd_open_directory(int dir, const char *path);

/* As readdir, without "." and "..". At the end errno is 0. */
const struct dirent *fd_next_entry(DIR *directory);

/* Writes all of BYTES, waiting where FD is non-blocking. */
int fd_write_all(int fd, const void *bytes, size_t length);
/* A memfd that holds BYTES, with its offset at the start. */
int fd_from_bytes(const char *name, const void *bytes, size_t length);
/* One read of a small file, as in /proc or a cgroup, into a string. Returns its length. */
ssize_t fd_read_file(int dir, const char *path, char *out, size_t size);
/* One write to a file that exists. */
int fd_write_file(int dir, const char *path, const char *text);

/* Copies extended attributes and ACLs, except overlayfs's own. Skips those that TO cannot store. */
void fd_copy_attributes(int from, int to);

/* Sends one message with up to FD_PASS_MAX descriptors. Never raises SIGPIPE. */
int fd_send(int socket, const void *message, size_t length, const int *fds, size_t count);
/* Receives one message and returns its length, or 0 at EOF. Sets the unused of the COUNT FDS to -1. */
ssize_t fd_receive(int socket, void *message, size_t size, int *fds, size_t count);
