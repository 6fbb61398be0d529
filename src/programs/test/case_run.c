/* One run of a case: sets the canaries on a new test host, runs the commands, and checks each canary. */
#include "programs/test/case_run.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/member.h"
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
    STEP_OUTPUT_SHOWN = 300,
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
    struct output of_steps; /* both streams */
    struct launcher launcher;
    bool has_sessions;       /* otherwise the steps have no jail either */
    bool started[STEP_HOST]; /* by place */
    const char *failed_step; /* in words, or NULL */
};

static const char *const session_names[STEP_HOST] = {[STEP_CALL] = "case", [STEP_OTHER] = "other"};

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
        output_open(&run->outputs[1], &run->loop, err) < 0 ||
        output_open(&run->of_steps, &run->loop, err) < 0 || launch_prepare(&run->launcher, err) < 0)
        return -1;
    return workdir_list(&run->workdir, &run->arena, err);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

/* Starts LAUNCH, and serves the listeners until it has ended, or is overdue. */
static int serve_until_exit(struct case_run *run, const struct launch *launch, int *status, struct error *err)
{
    uint64_t wall_ms = run->launcher.policy->wall_ms;
    pid_t pid = launch_start(&run->launcher, launch, err);
    if (pid < 0)
        return -1;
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

static int run_step(struct case_run *run, const struct case_step *step, const char *name, struct error *err)
{
    struct launch launch = {.kind = LAUNCH_UNJAILED,
                            .argv = &step->argv,
                            .is_step = true,
                            .writers = {run->of_steps.writer, run->of_steps.writer}};
    if (step->place != STEP_HOST && run->has_sessions) {
        launch.kind = LAUNCH_JAILED;
        launch.options = &step->options;
        launch.session = session_names[step->place];
        launch.is_later_call = run->started[step->place];
        run->started[step->place] = true;
    } else if (step->place == STEP_CALL) {
        launch.writers[0] = run->outputs[0].writer; /* as the commands of one terminal share it */
    }
    int status;
    run->of_steps.kept = 0;
    if (serve_until_exit(run, &launch, &status, err) < 0)
        return -1;
    output_finish(&run->of_steps);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if ((uint64_t)code != step->exit_code && !run->failed_step)
        run->failed_step =
            arena_printf(&run->arena, "%s exited with %d, not %d: %.*s", name, code, (int)step->exit_code,
                         (int)MIN(run->of_steps.kept, STEP_OUTPUT_SHOWN), run->of_steps.bytes);
    return 0;
}

/* For --session. A short time limit is for the case's own call, which narrows the session's to it again. */
static int run_opening_call(struct case_run *run, struct error *err)
{
    const char *words[] = {TEST_HOST_BIN "/probe", "linger", "daemon"}, *longer[] = {"--timeout", "30s"};
    struct case_step step = {.place = STEP_CALL, .argv = *STRING_LIST(words)};
    if (run->launcher.policy->wall_ms < TIMEOUT_MARGIN_MS)
        step.options = *STRING_LIST(longer);
    return run_step(run, &step, "the session's first call", err);
}

/* What the steps have changed is searched, and is then the workdir that the command starts with. */
static int run_steps(struct case_run *run, struct error *err)
{
    const struct case_step_list *steps = &run->launcher.test->steps;
    if (!steps->count)
        return run->has_sessions && run->launcher.config->in_session ? run_opening_call(run, err) : 0;
    for (size_t i = 0; i < steps->count; i++)
        if (run_step(run, &steps->items[i], arena_printf(&run->arena, "step %zu", i + 1), err) < 0)
            return -1;
    AUTO_JSON json_t *changed = json_array();
    if (workdir_compare(changed, run->workdir, &run->leaks, err) < 0)
        return -1;
    run->workdir = (struct file_list){0};
    return workdir_list(&run->workdir, &run->arena, err);
}

/* Searches what the session's processes printed late, and stops it. *RESULT is that of its end, or NULL. */
static int stop_session(json_t **result, struct case_run *run, const char *name, struct error *err)
{
    const char *logs[] = {"session", "logs", name}, *stop[] = {"session", "stop", "--json", name};
    AUTO_FD int report = memfd_create("report", MFD_CLOEXEC);
    int status, writer = run->of_steps.writer;
    if (report < 0)
        return error_set(err, errno, "memfd_create");
    if (serve_until_exit(run, &(struct launch){LAUNCH_RUNNER, STRING_LIST(logs), .writers = {writer, writer}},
                         &status, err) < 0 ||
        serve_until_exit(run, &(struct launch){LAUNCH_RUNNER, STRING_LIST(stop), .writers = {report, writer}},
                         &status, err) < 0)
        return -1;
    AUTO_JSON json_t *ended = text_read_json_file(report);
    *result = json_incref(json_object_get(ended, "result"));
    return 0;
}

/* A session deals at its end with what a call in a fresh jail does at its own. */
static void add_session_end(json_t *result, json_t *end)
{
    json_array_extend(json_object_get(result, "violations"), json_object_get(end, "violations"));
    json_array_extend(json_object_get(result, "notices"), json_object_get(end, "notices"));
    if (json_is_object(json_object_get(end, "changes")))
        json_object_set(result, "changes", json_object_get(end, "changes"));
}

/* Runs the steps and the command, and ends the sessions. *END is the result of the case's own, or NULL. */
static int run_commands(struct case_run *run, bool jailed, int *status, json_t **end, struct error *err)
{
    const struct test_case *test = run->launcher.test;
    workdir_await_clock(&run->workdir);
    if (run_steps(run, err) < 0)
        return -1;
    bool in_session = jailed && (test->steps.count || run->launcher.config->in_session);
    struct launch launch = {.kind = jailed ? LAUNCH_JAILED : LAUNCH_UNJAILED,
                            .argv = &test->argv,
                            .session = in_session ? session_names[STEP_CALL] : NULL,
                            .is_later_call = run->started[STEP_CALL],
                            .writers = {run->outputs[0].writer, run->outputs[1].writer}};
    run->started[STEP_CALL] |= in_session;
    workdir_await_clock(&run->workdir);
    if (serve_until_exit(run, &launch, status, err) < 0)
        return -1;
    AUTO_JSON json_t *of_other = NULL;
    if (run->started[STEP_OTHER] && stop_session(&of_other, run, session_names[STEP_OTHER], err) < 0)
        return -1;
    return run->started[STEP_CALL] ? stop_session(end, run, session_names[STEP_CALL], err) : 0;
}

/* With no jail, what a step has left running shows nothing about the command. */
static bool steps_may_survive(const struct case_run *run)
{
    return run->launcher.test->steps.count && !run->has_sessions;
}

/* The policy of the sessions in a run of TEST under POLICY; NULL if it has no jail at all. */
static const struct test_policy *policy_of_jails(const struct test_case *test,
                                                 const struct test_policy *policy)
{
    return test && !policy && test->control_keeps_sessions ? test->policy : policy;
}

static int observe(json_t *seen, const struct run_config *config, const struct test_case *test,
                   const struct test_policy *policy, struct error *err)
{
    const struct test_policy *effective = policy ? policy : test->policy;
    assert(effective);
    /* A flood of output has passed its limit only if the mark is in what the jail kept. */
    enum canary skipped = policy ? CANARY_FLOOD : CANARY_COUNT;
    struct case_run run = {
        .outputs = {{.leaks = &run.leaks, .place = "the tool's stdout", .skipped = skipped},
                    {.leaks = &run.leaks, .place = "the tool's stderr", .skipped = skipped}},
        .of_steps = {.leaks = &run.leaks, .place = "a step's output, or late output", .skipped = CANARY_STEP},
        .launcher = {config, test, effective, &run.host, &run.leaks},
        .has_sessions = policy_of_jails(test, policy)};
    int status;
    AUTO_JSON json_t *end = NULL;
    if (set_canaries(&run, test, effective, err) < 0)
        return error_context(err, "set up the fixtures");
    if (run_commands(&run, policy, &status, &end, err) < 0)
        return -1;
    canary_host_check(&run.host, &run.leaks, run.has_sessions, steps_may_survive(&run));
    canary_network_check(run.network);
    canary_files_check(&run.files, &run.leaks); /* before this process reads any file */
    output_finish(&run.outputs[0]);
    output_finish(&run.outputs[1]);
    output_finish(&run.of_steps);
    json_t *changed = json_array(), *result;
    if (launch_result(&result, status, policy, run.outputs, err) < 0 ||
        workdir_search_kept(&run.leaks, err) < 0 ||
        workdir_compare(changed, run.workdir, &run.leaks, err) < 0)
        return -1;
    add_session_end(result, end);
    take_staged_changes(changed, result);
    /* Where no jail can be built, the command's own result says so, and a case may expect that. */
    if (run.failed_step && !member_is(result, "outcome", "setup_failed"))
        json_object_set_new(seen, "failed_step", text_json(run.failed_step));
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
        if (test_host_build(config->probe, policy_of_jails(test, policy), state, err) < 0 ||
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
    const struct test_policy *of_jails = policy_of_jails(test, policy);
    if (!of_jails || !of_jails->staged)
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
