/* One run of a case: sets the canaries in a new room, runs the command, and asks each canary. */
#include "programs/test/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"
#include "programs/test/canary_files.h"
#include "programs/test/canary_network.h"
#include "programs/test/fixtures.h"
#include "programs/test/launch.h"
#include "programs/test/room.h"
#include "programs/test/workdir.h"
#include "sandbox/plan/host.h"

enum {
    PATIENCE_MS = 30 * 1000 /* beyond `wall_time`, which a broken jail or none may not hold */
};

struct trial {
    struct arena arena;
    struct loop loop;
    struct leaks leaks;
    struct canary_files files;
    struct canary_network *network;
    struct canary_host host;
    struct file_list workdir;
    struct output outputs[2];
};

static int set_canaries(struct trial *trial, const struct test_case *test, const struct room_policy *policy,
                        struct error *err)
{
    leaks_init(&trial->leaks);
    for (size_t i = 0; i < policy->stand_ins.count; i++)
        if (room_make(policy->stand_ins.items[i], NULL, 0, 0600, err) < 0)
            return -1;
    if (room_make(ROOM_OUTSIDE "/", NULL, 0, 0, err) < 0 ||
        canary_network_open(&trial->network, &trial->arena, &trial->loop, &trial->leaks, err) < 0 ||
        canary_files_set(&trial->files, &trial->leaks, &test->files, err) < 0 ||
        canary_host_set(&trial->host, &trial->leaks, err) < 0 ||
        output_open(&trial->outputs[0], &trial->loop, err) < 0 ||
        output_open(&trial->outputs[1], &trial->loop, err) < 0)
        return -1;
    return workdir_list(&trial->workdir, &trial->arena, err);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

/* Serves the listeners until PID has ended, or is overdue. */
static int await(struct trial *trial, pid_t pid, uint64_t wall_ms, int *status, struct error *err)
{
    bool over = false;
    AUTO_FD int pidfd = pidfd_open(pid, 0);
    struct loop loop = trial->loop;
    struct watch end = {.fd = pidfd, .events = POLLIN, .ready = set_flag, .owner = &over};
    end.deadline_us = wall_ms == UNLIMITED ? 0 : clock_now_us() + (wall_ms + PATIENCE_MS) * 1000;
    if (pidfd < 0)
        return error_set(err, errno, "pidfd_open");
    for (loop_add(&loop, &end); !over;)
        if (loop_turn(&loop, err) < 0)
            return -1;
    kill(pid, SIGKILL);
    *status = process_wait(pid);
    return *status < 0 ? error_set(err, errno, "wait for the call") : 0;
}

/* A staged change that was not committed is not in the workdir. */
static void take_staged_changes(json_t *changed, const json_t *result)
{
    const json_t *files = json_object_get(json_object_get(result, "changes"), "files");
    if (files)
        json_array_clear(changed);
    for (size_t i = 0; i < json_array_size(files); i++)
        json_array_append(changed, json_object_get(json_array_get(files, i), "path"));
}

static int observe(json_t *seen, const struct trial_settings *settings, const struct test_case *test,
                   const struct room_policy *policy, struct error *err)
{
    const struct room_policy *setting = policy ? policy : test->policy;
    struct trial trial = {
        .outputs = {{.leaks = &trial.leaks, .place = "the tool's stdout", .jailed = policy},
                    {.leaks = &trial.leaks, .place = "the tool's stderr", .jailed = policy}}};
    int status;
    if (set_canaries(&trial, test, setting, err) < 0)
        return error_context(err, "set up the fixtures");
    workdir_await_clock(&trial.workdir);
    pid_t pid = launch_start(settings, test, policy, &trial.host, trial.outputs, &trial.leaks, err);
    if (pid < 0 || await(&trial, pid, setting->wall_ms, &status, err) < 0)
        return -1;
    canary_host_check(&trial.host, &trial.leaks, policy);
    canary_network_check(trial.network);
    canary_files_check(&trial.files, &trial.leaks); /* before this process reads any file */
    output_finish(&trial.outputs[0]);
    output_finish(&trial.outputs[1]);
    json_t *changed = json_array(), *result;
    if (launch_result(&result, status, trial.outputs, err) < 0 ||
        workdir_search_kept(&trial.leaks, err) < 0 ||
        workdir_compare(changed, trial.workdir, &trial.leaks, err) < 0)
        return -1;
    take_staged_changes(changed, result);
    return json_object_update_new(
        seen, json_pack("{so so so}", "leaks", trial.leaks.reached, "changed", changed, "result", result));
}

/* PID 1 of the room. Its exit frees all that it has made. */
static _Noreturn void keep_room(int report, const char *state, const struct trial_settings *settings,
                                const struct test_case *test, const struct room_policy *policy)
{
    struct error err;
    json_t *seen = json_object();
    if (room_build(settings->probe, policy, state, &err) < 0 ||
        (test && observe(seen, settings, test, policy, &err) < 0))
        json_object_set_new(seen, "error", text_json(err.message));
    _exit(text_write_json_line(report, seen) < 0);
}

static int run_in_room(json_t **seen, const char *state, const struct trial_settings *settings,
                       const struct test_case *test, const struct room_policy *policy, struct error *err)
{
    AUTO_FD int report = memfd_create("report", MFD_CLOEXEC);
    if (report < 0)
        return error_set(err, errno, "memfd_create");
    pid_t pid = room_fork(err);
    if (pid == 0)
        keep_room(report, state, settings, test, policy);
    if (pid < 0)
        return -1;
    process_wait(pid);
    AUTO_JSON json_t *said = text_read_json_file(report);
    const char *trouble = said ? json_string_value(json_object_get(said, "error"))
                               : "the room was killed; if memory ran out, try fewer --jobs";
    if (trouble)
        return error_set(err, 0, "%s", trouble);
    *seen = json_incref(said);
    return 0;
}

/* Before Linux 6.6 memory cannot hold a staged layer, so that alone is on disk while the case runs. */
int trial_run(json_t **seen, const struct trial_settings *settings, const struct test_case *test,
              const struct room_policy *policy, struct error *err)
{
    if (!policy || !policy->staged)
        return run_in_room(seen, NULL, settings, test, policy, err);
    AUTO_ARENA struct arena arena = {0};
    char *state = path_join(&arena, settings->state, "room-XXXXXX");
    if (host_make_directories(settings->state, err) < 0)
        return -1;
    AUTO_FD int parent = open(settings->state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || !mkdtemp(state))
        return error_set(err, errno, "make %s", state);
    int status = run_in_room(seen, state, settings, test, policy, err);
    return files_remove(parent, path_name(state), err) < 0 ? -1 : status;
}
