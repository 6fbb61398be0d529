/* One run of a case: sets the canaries on a new test host, runs the command, and checks each canary. */
#include "programs/test/case_run.h"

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
#include "programs/test/test_host.h"
#include "programs/test/workdir.h"
#include "sandbox/plan/host.h"

enum {
    TIMEOUT_MARGIN_MS = 30 * 1000 /* beyond `wall_time`, which a broken jail, or none, may not enforce */
};

struct case_run {
    struct arena arena;
    struct loop loop;
    struct leaks leaks;
    struct canary_files files;
    struct canary_network *network;
    struct canary_host host;
    struct file_list workdir;
    struct output outputs[2];
};

static int set_canaries(struct case_run *run, const struct test_case *test, const struct test_policy *policy,
                        struct error *err)
{
    leaks_init(&run->leaks);
    for (size_t i = 0; i < policy->home_grants.count; i++)
        if (test_host_make(policy->home_grants.items[i], NULL, 0, 0600, err) < 0)
            return -1;
    if (test_host_make(TEST_HOST_OUTSIDE "/", NULL, 0, 0, err) < 0 ||
        canary_network_open(&run->network, &run->arena, &run->loop, &run->leaks, err) < 0 ||
        canary_files_set(&run->files, &run->leaks, &test->files, err) < 0 ||
        canary_host_set(&run->host, &run->leaks, err) < 0 ||
        output_open(&run->outputs[0], &run->loop, err) < 0 ||
        output_open(&run->outputs[1], &run->loop, err) < 0)
        return -1;
    return workdir_list(&run->workdir, &run->arena, err);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

/* Serves the listeners until PID has ended, or is overdue. */
static int serve_until_exit(struct case_run *run, pid_t pid, uint64_t wall_ms, int *status, struct error *err)
{
    bool over = false;
    AUTO_FD int pidfd = pidfd_open(pid, 0);
    struct loop loop = run->loop;
    struct watch end = {.fd = pidfd, .events = POLLIN, .ready = set_flag, .owner = &over};
    end.deadline_us = wall_ms == UNLIMITED ? 0 : clock_now_us() + (wall_ms + TIMEOUT_MARGIN_MS) * 1000;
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

static int observe(json_t *seen, const struct run_config *config, const struct test_case *test,
                   const struct test_policy *policy, struct error *err)
{
    const struct test_policy *effective = policy ? policy : test->policy;
    struct case_run run = {
        .outputs = {{.leaks = &run.leaks, .place = "the tool's stdout", .jailed = policy},
                    {.leaks = &run.leaks, .place = "the tool's stderr", .jailed = policy}}};
    int status;
    if (set_canaries(&run, test, effective, err) < 0)
        return error_context(err, "set up the fixtures");
    workdir_await_clock(&run.workdir);
    pid_t pid = launch_start(config, test, policy, &run.host, run.outputs, &run.leaks, err);
    if (pid < 0 || serve_until_exit(&run, pid, effective->wall_ms, &status, err) < 0)
        return -1;
    canary_host_check(&run.host, &run.leaks, policy);
    canary_network_check(run.network);
    canary_files_check(&run.files, &run.leaks); /* before this process reads any file */
    output_finish(&run.outputs[0]);
    output_finish(&run.outputs[1]);
    json_t *changed = json_array(), *result;
    if (launch_result(&result, status, run.outputs, err) < 0 || workdir_search_kept(&run.leaks, err) < 0 ||
        workdir_compare(changed, run.workdir, &run.leaks, err) < 0)
        return -1;
    take_staged_changes(changed, result);
    return json_object_update_new(
        seen, json_pack("{so so so}", "leaks", run.leaks.reached, "changed", changed, "result", result));
}

static int run_on_test_host(json_t **seen, const char *state, const struct run_config *config,
                            const struct test_case *test, const struct test_policy *policy, struct error *err)
{
    AUTO_FD int report = memfd_create("report", MFD_CLOEXEC);
    if (report < 0)
        return error_set(err, errno, "memfd_create");
    pid_t pid = test_host_fork(err);
    if (pid < 0)
        return -1;
    /* PID 1 of the test host. Its exit frees all that it has made. */
    if (pid == 0) {
        json_t *found = json_object();
        if (test_host_build(config->probe, policy, state, err) < 0 ||
            (test && observe(found, config, test, policy, err) < 0))
            json_object_set_new(found, "error", text_json(err->message));
        _exit(text_write_json_line(report, found) < 0);
    }
    process_wait(pid);
    AUTO_JSON json_t *output = text_read_json_file(report);
    if (!output)
        return error_set(err, 0, "the room was killed; if memory ran out, try fewer --jobs");
    const char *error = json_string_value(json_object_get(output, "error"));
    if (error)
        return error_set(err, 0, "%s", error);
    *seen = json_incref(output);
    return 0;
}

/* Before Linux 6.6 tmpfs cannot hold a staged layer, so that alone is on disk while the case runs. */
int case_run_once(json_t **seen, const struct run_config *config, const struct test_case *test,
                  const struct test_policy *policy, struct error *err)
{
    if (!policy || !policy->staged)
        return run_on_test_host(seen, NULL, config, test, policy, err);
    AUTO_ARENA struct arena arena = {0};
    char *state = path_join(&arena, config->state, "room-XXXXXX");
    if (host_make_directories(config->state, err) < 0)
        return -1;
    AUTO_FD int parent = open(config->state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || !mkdtemp(state))
        return error_set(err, errno, "make %s", state);
    int status = run_on_test_host(seen, state, config, test, policy, err);
    return files_remove(parent, path_name(state), err) < 0 ? -1 : status;
}
