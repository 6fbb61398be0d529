/* The watchdog's reading of /proc and its pace, against a made-up /proc. */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/shmem.h"
#include "sandbox/limits/watchdog.h"

#define MIB (UINT64_C(1) << 20)
#define JAIL_TEST(name) cmocka_unit_test_setup_teardown(name, make_jail, remove_jail)

struct fake_jail {
    char path[32];
    struct watchdog watchdog;
};

/* Times are in ticks of 10 ms. */
struct fake_process {
    int pid, parent, start_time, ticks, child_ticks, anonymous_mib, written;
};

static void put_file(int proc, int pid, const char *name, const char *text)
{
    char path[32];
    snprintf(path, sizeof path, "%d", pid);
    mkdirat(proc, path, 0700);
    snprintf(path, sizeof path, "%d/%s", pid, name);
    AUTO_FD int fd = openat(proc, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_return_code(dprintf(fd, "%s", text), 0);
}

/* Each has a name that is meant to pass for the columns after it. */
static void put(const struct watchdog *watchdog, struct fake_process process)
{
    char text[256];
    snprintf(text, sizeof text, "%d (a) R 9 9 9) S %d 0 0 0 -1 0 0 0 0 0 %d 0 %d 0 20 0 1 0 %d 0\n",
             process.pid, process.parent, process.ticks, process.child_ticks, process.start_time);
    put_file(watchdog->jail.proc, process.pid, "stat", text);
    snprintf(text, sizeof text, "Name:\tRssAnon: 0\nRssAnon:\t%d kB\n", process.anonymous_mib * 1024);
    put_file(watchdog->jail.proc, process.pid, "status", text);
    snprintf(text, sizeof text, "cancelled_write_bytes: 7\nwrite_bytes: %d\n", process.written);
    put_file(watchdog->jail.proc, process.pid, "io", text);
}

static void reap(const struct watchdog *watchdog, const char *pid)
{
    assert_return_code(renameat(watchdog->jail.proc, pid, watchdog->jail.proc, "gone"), 0);
}

static int make_jail(void **state)
{
    struct fake_jail *jail = *state = memory_alloc(sizeof *jail);
    snprintf(jail->path, sizeof jail->path, "/tmp/test_limits.XXXXXX");
    if (!mkdtemp(jail->path))
        return -1;
    jail->watchdog = (struct watchdog){
        .limits = {UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED},
        .jail = {.proc = open(jail->path, O_DIRECTORY | O_CLOEXEC), .scratch = -1, .sysv_shm = -1},
    };
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static int remove_jail(void **state)
{
    AUTO_FREE struct fake_jail *jail = *state;
    watchdog_free(&jail->watchdog);
    fd_close(&jail->watchdog.jail.proc);
    return nftw(jail->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static struct watchdog *watchdog_of(void **state)
{
    return &((struct fake_jail *)*state)->watchdog;
}

TEST(numbers_are_found_by_key_and_by_column)
{
    assert_int_equal(counters_get("max 1\noom_kill 2\noom 3\n", "oom "), 3);
    assert_int_equal(counters_get("max 1\n", "oom "), 0);
    assert_int_equal(counters_column("  10   20 30\n40", 2), 30);
    assert_int_equal(counters_column("  10   20 30\n40", 3), 0);
    assert_int_equal(counters_column("", 5), 0);
}

TEST(time_that_passes_to_a_parent_counts_once)
{
    struct watchdog *watchdog = watchdog_of(state);
    watchdog_start(watchdog);
    put(watchdog, (struct fake_process){.pid = 1, .ticks = 500, .child_ticks = 1});
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .ticks = 10});
    put(watchdog, (struct fake_process){.pid = 3, .parent = 2, .ticks = 100});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->usage.cpu_us, 1110000);
    reap(watchdog, "3");
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .ticks = 10, .child_ticks = 105});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->usage.cpu_us, 1160000);
}

TEST(time_that_passes_to_nobody_counts_too)
{
    struct watchdog *watchdog = watchdog_of(state);
    watchdog->limits.cpu_ms = 1500;
    watchdog_start(watchdog);
    put(watchdog, (struct fake_process){.pid = 3, .parent = 2, .start_time = 1, .ticks = 100});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->states[LIMIT_CPU_TIME], LIMIT_STATE_NONE);
    put(watchdog, (struct fake_process){.pid = 3, .parent = 2, .start_time = 2, .ticks = 60});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->usage.cpu_us, 1600000);
    assert_int_equal(watchdog->states[LIMIT_CPU_TIME], LIMIT_STATE_FATAL);
}

TEST(the_writes_of_an_orphan_outlive_it)
{
    struct watchdog *watchdog = watchdog_of(state);
    watchdog->limits.disk = 1000;
    watchdog_start(watchdog);
    put(watchdog, (struct fake_process){.pid = 3, .parent = 1, .written = 600});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->states[LIMIT_DISK], LIMIT_STATE_NONE);
    reap(watchdog, "3");
    put(watchdog, (struct fake_process){.pid = 4, .parent = 1, .written = 600});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->states[LIMIT_DISK], LIMIT_STATE_FATAL);
}

TEST(samples_come_sooner_near_the_limit)
{
    struct watchdog *watchdog = watchdog_of(state);
    watchdog->limits.memory = MIB * 1024 * 1024;
    watchdog_start(watchdog);
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .anonymous_mib = 1});
    uint64_t with_room = watchdog_sample(watchdog);
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .anonymous_mib = 1024 * 1024});
    assert_true(watchdog_sample(watchdog) < with_room);
    assert_int_equal(watchdog->states[LIMIT_MEMORY], LIMIT_STATE_NONE);
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .anonymous_mib = 1024 * 1024 + 1});
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->states[LIMIT_MEMORY], LIMIT_STATE_FATAL);
}

TEST(a_peak_between_samples_counts_if_faults_account_for_it)
{
    struct watchdog *watchdog = watchdog_of(state);
    watchdog->limits.memory = 64 * MIB;
    watchdog_start(watchdog);
    long pages = (long)(100 * MIB) / getpagesize();
    watchdog_finish(watchdog, &(struct rusage){.ru_maxrss = 100L * 1024, .ru_minflt = pages / 16});
    assert_int_equal(watchdog->states[LIMIT_MEMORY], LIMIT_STATE_NONE);
    watchdog_finish(watchdog, &(struct rusage){.ru_maxrss = 100L * 1024, .ru_minflt = pages});
    assert_int_equal(watchdog->states[LIMIT_MEMORY], LIMIT_STATE_FATAL);
}

TEST(a_jail_that_cannot_be_seen_is_ended)
{
    struct watchdog *watchdog = watchdog_of(state);
    watchdog->limits.memory = 64 * MIB;
    watchdog_start(watchdog);
    fd_close(&watchdog->jail.proc);
    watchdog_sample(watchdog);
    assert_int_equal(watchdog->states[LIMIT_MEMORY], LIMIT_STATE_FATAL);
}

/* Process 2 has slept for long, at 1 MiB. */
static struct watchdog *watch_sleeper(void **state, const char *schedstat)
{
    struct watchdog *watchdog = watchdog_of(state);
    struct rlimit files;
    assert_return_code(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, files.rlim_max}), 0);
    watchdog->limits.memory = MIB * 1024 * 1024;
    watchdog_start(watchdog);
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .anonymous_mib = 1});
    put_file(watchdog->jail.proc, 2, "statm", "300 256\n");
    assert_return_code(mkdirat(watchdog->jail.proc, "2/task", 0700), 0);
    assert_return_code(mkdirat(watchdog->jail.proc, "2/task/2", 0700), 0);
    put_file(watchdog->jail.proc, 2, "task/2/schedstat", schedstat);
    watchdog->active_us = 0;
    watchdog_sample(watchdog);
    return watchdog;
}

/* Whether a sample reads `status`, which here grows with no other sign. */
static bool samples_often(struct watchdog *watchdog)
{
    int mib = (int)(watchdog->footprint.bytes / MIB) + 1;
    put(watchdog, (struct fake_process){.pid = 2, .parent = 1, .anonymous_mib = mib});
    watchdog->active_us = 0;
    watchdog_sample(watchdog);
    return watchdog->footprint.bytes == (uint64_t)mib * MIB;
}

TEST(a_sleeper_is_measured_again_once_it_runs_or_grows)
{
    struct watchdog *watchdog = watch_sleeper(state, "5000 10 1\n");
    assert_false(samples_often(watchdog));
    put_file(watchdog->jail.proc, 2, "task/2/schedstat", "5001 10 1\n");
    assert_true(samples_often(watchdog));
    assert_false(samples_often(watchdog));
    put_file(watchdog->jail.proc, 2, "statm", "300 257\n");
    assert_true(samples_often(watchdog));
}

TEST(a_kernel_that_counts_no_time_vouches_for_no_sleep)
{
    assert_true(samples_often(watch_sleeper(state, "0 0 0\n")));
}

TEST(a_task_that_is_not_watched_may_not_be_asleep)
{
    struct watchdog *watchdog = watch_sleeper(state, "5000 10 1\n");
    put(watchdog, (struct fake_process){.pid = 3, .parent = 2});
    put_file(watchdog->jail.proc, 3, "statm", "1 1\n");
    assert_return_code(mkdirat(watchdog->jail.proc, "3/task", 0700), 0);
    put_file(watchdog->jail.proc, 2, "task/2/schedstat", "5001 10 1\n");
    assert_true(samples_often(watchdog));
    assert_true(samples_often(watchdog));
}

TEST(mappings_that_are_not_read_in_time_count_in_full)
{
    int proc = watchdog_of(state)->jail.proc;
    put_file(proc, 2, "smaps", "1000-2000 rw-s 0 00:01 7 /dev/zero\nPss: 4 kB\n");
    const struct memfds none = {.device = makedev(0, 1)};
    assert_int_equal(shmem_only_mapped(proc, 2, &none, UINT64_MAX), 4096);
    assert_int_equal(shmem_only_mapped(proc, 2, &none, clock_now_us() - 1), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_found_by_key_and_by_column),
        JAIL_TEST(time_that_passes_to_a_parent_counts_once),
        JAIL_TEST(time_that_passes_to_nobody_counts_too),
        JAIL_TEST(the_writes_of_an_orphan_outlive_it),
        JAIL_TEST(samples_come_sooner_near_the_limit),
        JAIL_TEST(a_peak_between_samples_counts_if_faults_account_for_it),
        JAIL_TEST(a_jail_that_cannot_be_seen_is_ended),
        JAIL_TEST(a_sleeper_is_measured_again_once_it_runs_or_grows),
        JAIL_TEST(a_kernel_that_counts_no_time_vouches_for_no_sleep),
        JAIL_TEST(a_task_that_is_not_watched_may_not_be_asleep),
        JAIL_TEST(mappings_that_are_not_read_in_time_count_in_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
