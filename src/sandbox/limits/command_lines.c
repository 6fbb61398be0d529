/*
 * Reads command lines in a child. They are in the memory of their processes, so a read can wait for as long
 * as one of those likes, as for a page of a file on a mount that does not answer.
 */
#include "sandbox/limits/command_lines.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"

enum {
    TIMEOUT_MS = 500,
    DEATH_TIMEOUT_MS = 20,
};

struct command_line {
    char text[1024]; /* not terminated */
    ssize_t length;
};

static _Noreturn void read_all(struct command_line *lines, int proc, const struct proc_snapshot *snapshot)
{
    /* It must not keep a client's pipe or the session's lock. */
    if (process_set_fds(&(struct process_fds){1, {proc}}) < 0)
        _exit(1);
    for (size_t i = 0; i < snapshot->processes.count; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d/cmdline", snapshot->processes.items[i].thread);
        AUTO_FD int file = openat(0, path, O_RDONLY | O_CLOEXEC);
        lines[i].length = read(file, lines[i].text, sizeof lines[i].text);
    }
    _exit(0);
}

static bool has_exited_within(int child, int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){child, POLLIN, 0}, 1, milliseconds)) > 0;
}

/* Returns the child if it is not reaped, or 0. */
static pid_t read_in_child(struct command_line *lines, int proc, const struct proc_snapshot *snapshot)
{
    pid_t child = process_fork();
    if (child == 0)
        read_all(lines, proc, snapshot);
    if (child < 0)
        return 0;
    AUTO_FD int exited = pidfd_open(child, 0);
    if (!has_exited_within(exited, TIMEOUT_MS)) {
        kill(child, SIGKILL);
        has_exited_within(exited, DEATH_TIMEOUT_MS);
    }
    return waitpid(child, NULL, WNOHANG) == 0 ? child : 0;
}

static const char *join_words(struct arena *arena, const struct command_line *line)
{
    ssize_t length = line->length;
    while (length > 0 && !line->text[length - 1])
        length--;
    if (length <= 0)
        return NULL;
    char *text = arena_alloc(arena, (size_t)length + 1);
    memcpy(text, line->text, (size_t)length);
    for (ssize_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return text;
}

static const char *short_name(struct arena *arena, int proc, pid_t pid)
{
    char name[32] = "";
    ssize_t length = fd_read_file(proc, arena_printf(arena, "%d/comm", pid), name, sizeof name);
    return arena_printf(arena, "[%.*s]", length > 0 ? (int)length - 1 : 0, name);
}

struct string_list command_lines_read(struct arena *arena, int proc, const struct proc_snapshot *snapshot,
                                      pid_t *stuck)
{
    if (*stuck && waitpid(*stuck, NULL, WNOHANG) != 0)
        *stuck = 0;
    size_t size = snapshot->processes.count * sizeof(struct command_line);
    struct command_line *lines = MAP_FAILED;
    if (size && !*stuck)
        lines = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (lines != MAP_FAILED)
        *stuck = read_in_child(lines, proc, snapshot);

    struct string_list list = {0};
    for (size_t i = 0; i < snapshot->processes.count; i++) {
        const char *text = lines == MAP_FAILED ? NULL : join_words(arena, &lines[i]);
        LIST_ADD(arena, &list, text ? text : short_name(arena, proc, snapshot->processes.items[i].pid));
    }
    if (lines != MAP_FAILED)
        munmap(lines, size);
    return list;
}
