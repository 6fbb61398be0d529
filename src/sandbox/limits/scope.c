/*
 * Asks systemd for a cgroup of our own.
 *
 * This is the request that `systemd-run --user --scope -p Delegate=yes` makes. That program can name only
 * its own process, so tooljail would have to exec it: a policy from a pipe would be lost, and its failure
 * would pass for the tool's exit status. Through busctl the request names this process as it runs.
 */
#include "sandbox/limits/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/proc_snapshot.h"

/* Not from PATH, which may lead into a workdir that the last call wrote. */
#define BUSCTL "/usr/bin/busctl"

/* Whether FD becomes readable before the deadline. */
static bool is_ready_in_time(int fd, uint64_t deadline_us)
{
    struct pollfd event = {fd, POLLIN, 0};
    return TEMP_FAILURE_RETRY(poll(&event, 1, (int)(excess(deadline_us, clock_now_us()) / 1000 + 1))) > 0;
}

static int run_busctl(const char *const argv[], uint64_t deadline_us, struct error *err)
{
    AUTO_FD int stderr_pipe = -1, theirs = -1;
    if (fd_pipe(&stderr_pipe, &theirs) < 0)
        return error_set(err, errno, "pipe");
    /* The caller's stdin and stdout are the tool's, so busctl gets neither, nor the terminal's signals. */
    pid_t child = process_spawn(&(struct process_spec){.argv = argv,
                                                       .environment = (const char *const *)environ,
                                                       .fds = {3, {-1, -1, theirs}},
                                                       .new_session = true});
    fd_close(&theirs);
    if (child < 0)
        return error_set(err, errno, "run " BUSCTL);

    AUTO_FD int exited = pidfd_open(child, 0);
    bool in_time = exited >= 0 && is_ready_in_time(exited, deadline_us);
    if (!in_time)
        kill(child, SIGKILL);
    AUTO_BUFFER struct buffer output = {0};
    buffer_read(&output, stderr_pipe, sizeof err->message);
    fd_close(&stderr_pipe);
    int status = process_wait(child);
    if (status < 0)
        return error_set(err, errno, "wait for busctl");
    if (!in_time)
        return error_set(err, 0, "it did not answer in time");
    const char *text = buffer_text(&output);
    return status ? error_set(err, 0, "busctl: %.*s", (int)strcspn(text, "\n"), text) : 0;
}

/*
 * systemd reads a PID in its own PID namespace, so from another one it would move an unrelated process. PID 0
 * does not help: it means the sender, which is busctl.
 */
static int check_namespace(struct error *err)
{
    const ino_t outermost = 0xEFFFFFFC; /* the kernel's PROC_PID_INIT_INO */
    struct stat own;
    char init[16];
    if (stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == outermost)
        return 0;
    if (proc_snapshot_check_numbering(err) < 0)
        return -1;
    fd_read_file(AT_FDCWD, "/proc/1/comm", init, sizeof init);
    return strcmp(init, "systemd\n") == 0 ? 0 : error_set(err, 0, "no systemd runs in this PID namespace");
}

static _Noreturn void run_anchor(int owner, int terminations, bool forwards)
{
    struct pollfd events[] = {{owner, POLLIN, 0}, {terminations, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0 && events[1].revents && forwards)
        pidfd_send_signal(owner, SIGTERM, NULL, 0);
    _exit(0);
}

/* setsid(2) keeps the anchor from forwarding a signal that the caller's process group already got. */
static _Noreturn void detach(int owner, bool forwards)
{
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    if (setsid() < 0 || sigprocmask(SIG_BLOCK, &termination, NULL) < 0 ||
        process_set_fds(&(struct process_fds){1, {owner}}) < 0)
        _exit(1);
    int terminations = signalfd(-1, &termination, 0);
    if (terminations < 0)
        _exit(1);
    pid_t anchor = fork();
    if (anchor == 0)
        run_anchor(0, terminations, forwards);
    _exit(anchor < 0);
}

/*
 * Leaves a process in the systemd unit which this one is about to leave, for two reasons. A login session
 * with no process is closed, and the user's manager then stops its scopes: a call under nohup would end at
 * logout. And stopping the unit must stop its calls, so if FORWARDS, SIGTERM is passed on. That process, the
 * anchor, is no child of this one, holds none of its descriptors, and ends when this one does.
 */
static int start_anchor(bool forwards, struct error *err)
{
    AUTO_FD int self = pidfd_open(getpid(), 0);
    if (self < 0)
        return error_set(err, errno, "pidfd_open");
    pid_t child = process_fork();
    if (child == 0)
        detach(self, forwards);
    int status;
    if (child < 0 || (status = process_wait(child)) < 0)
        return error_set(err, errno, "leave a process in this unit");
    if (status != 0)
        return error_set(err, 0, "could not leave a process in this unit");
    return 0;
}

static void add_words(struct string_list *argv, struct arena *arena, const char *const words[])
{
    for (; *words; words++)
        LIST_ADD(arena, argv, *words);
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *bus_option(struct arena *arena, const char *bus)
{
    if (bus)
        return arena_printf(arena, "--address=unix:path=%s", bus);
    return geteuid() == 0 ? "--system" : "--user";
}

int scope_request(char name[NAME_MAX], const struct scope_options *options, struct error *err)
{
    if (check_namespace(err) < 0 || start_anchor(!options->outlives_unit, err) < 0)
        return -1;
    AUTO_ARENA struct arena arena = {0};
    struct string_list argv = {0};
    const char *pid = arena_printf(&arena, "%d", getpid()), *property_count = options->slice ? "4" : "3";
    snprintf(name, NAME_MAX, "tooljail-%s-%" PRIu64 ".scope", pid, clock_now_us());
    add_words(&argv, &arena,
              WORDS(BUSCTL, bus_option(&arena, options->bus), "--allow-interactive-authorization=no", "call",
                    "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                    "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", name,
                    "fail", property_count));
    add_words(&argv, &arena, WORDS("PIDs", "au", "1", pid));
    add_words(&argv, &arena, WORDS("Delegate", "b", "true"));
    add_words(&argv, &arena, WORDS("CollectMode", "s", "inactive-or-failed"));
    if (options->slice)
        add_words(&argv, &arena, WORDS("Slice", "s", options->slice));
    LIST_ADD(&arena, &argv, "0"); /* further units */
    LIST_ADD(&arena, &argv, NULL);
    return run_busctl(argv.items, options->deadline_us, err);
}
