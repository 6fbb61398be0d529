/* The processes that outlive the tool. */
#include "sandbox/supervisor/survivors.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/proc_snapshot.h"

/* A helper, such as `tee` in a process substitution or a compiler's service, ends when its input does. */
enum {
    FIRST_POLL_US = 1000,
    IDLE_WAIT_US = 200 * 1000,
    BUSY_WAIT_US = 1000 * 1000,
    NAMED_MAX = 10,
    STAT_THREADS = 17 /* counted from the column after the name */
};

struct survivor {
    char name[16];
    bool is_busy;
};

/* The name is the kernel's short one: reading a command line can wait on the process's memory. */
static bool read_survivor(struct survivor *out, int proc, pid_t pid)
{
    AUTO_BUFFER struct buffer text = {0};
    if (pid == PROC_SNAPSHOT_INIT_PID || counters_read(&text, proc, "%d/stat", pid) < 0)
        return false;
    const char *start = strchr(buffer_text(&text), '('), *end = strrchr(buffer_text(&text), ')');
    if (!start || !end || end < start || !end[1])
        return false;
    char state = end[2];
    *out = (struct survivor){.is_busy = state == 'R' || state == 'D' || state == 't'};
    memcpy(out->name, start + 1, smaller((uint64_t)(end - start - 1), sizeof out->name - 1));
    /* A process whose main thread has exited shows as a zombie. */
    return (state != 'Z' && state != 'X') || counters_column(end + 1, STAT_THREADS) > 1;
}

static bool next_survivor(struct survivor *out, DIR *pids)
{
    for (pid_t pid; (pid = proc_snapshot_next(pids)) >= 0;)
        if (read_survivor(out, dirfd(pids), pid))
            return true;
    return false;
}

uint64_t survivors_await(int proc, uint64_t exited_us)
{
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    uint64_t now = clock_now_us(), wait_us = 0;
    for (struct survivor survivor; wait_us < BUSY_WAIT_US && next_survivor(&survivor, pids);)
        wait_us = survivor.is_busy ? BUSY_WAIT_US : IDLE_WAIT_US;
    if (now >= exited_us + wait_us)
        return 0;
    return smaller(now + FIRST_POLL_US + (now - exited_us) / 4, exited_us + wait_us);
}

void survivors_name(struct buffer *names, int proc)
{
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    size_t count = 0;
    for (struct survivor survivor; next_survivor(&survivor, pids); count++)
        if (count < NAMED_MAX)
            buffer_printf(names, "%s%s", count ? ", " : "", survivor.name);
    if (count > NAMED_MAX)
        buffer_printf(names, " and %zu more", count - NAMED_MAX);
}

void survivors_report(struct notices *notices, int proc)
{
    AUTO_BUFFER struct buffer names = {0};
    survivors_name(&names, proc);
    if (names.length)
        notices_printf(notices, "processes_killed", NULL,
                       "the command ended, so what it had left running was killed: %s. No process outlasts a "
                       "call: wait for it, or keep it for later calls with --session",
                       buffer_text(&names));
}
