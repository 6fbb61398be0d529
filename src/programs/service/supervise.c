/* What a supervisor does, in the process that the service has forked for one call. */
#include "programs/service/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "programs/service/child.h"
#include "programs/service/transfer.h"
#include "sandbox/supervisor/call.h"

static int set_input(const struct buffer *input, struct error *err)
{
    AUTO_FD int file = input->length ? fd_from_bytes("stdin", input->data, input->length)
                                     : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (file < 0 || dup2(file, STDIN_FILENO) < 0)
        return error_set(err, errno, "hold the tool's input");
    return 0;
}

static bool run(const struct worker_config *worker, const json_t *task, const struct request *request,
                const struct error *refusal, struct prepared_jail *prepared)
{
    const struct service_config *config = worker->config;
    const json_t *params = json_object_get(task, "params");
    struct result result;
    result_init(&result);
    snprintf(result.id, sizeof result.id, "%s", member_text(task, "id"));
    result.policy = refusal ? NULL : &request->policy;
    result.policy_name = request_policy_name(params);
    struct catalog_entry narrowed = {0};
    if (request->unnarrowed) {
        result.policy_sha256 = request->unnarrowed->sha256;
    } else if (!refusal) {
        catalog_export(&narrowed, &request->policy, json_object_get(params, "env"));
        buffer_free(&narrowed.document);
        result.policy_sha256 = narrowed.sha256;
    }
    /* A call that is run again after a restart may meet a stricter service. */
    bool approved = member_is_true(params, "approved") && worker->allow_approve;
    AUTO_ARENA struct arena arena = {0};
    struct events events = {.fd = CHANNEL_REPORTS, .id = result.id};
    struct call_request call = request_to_call(&arena, config, request);
    call.pass_through = member_is_true(task, "streams");
    call.capture = true;
    call.join_stderr = member_is_true(params, "join_stderr");
    call.defer_commit = true; /* until the result is stored */
    call.approval = (struct decision){approved, "socket", true, (uid_t)member_count(task, "uid")};
    call.relays_answers = worker->allow_approve;
    call.prepared = prepared;
    call.events = &events;
    bool has_live_input = member_is_true(params, "open_stdin");
    if (refusal)
        result.error = *refusal;
    else if (has_live_input || set_input(&request->input, &result.error) == 0)
        call_run(&result, &call);

    bool is_command = member_is(task, "method", "run");
    json_t *json = result_to_json(&result, is_command);
    /* The input's offset has been set back to what the tool has read. */
    if (!refusal && request->input.length && is_command)
        json_object_set_new(json, "stdin_bytes", json_integer(MAX(lseek(STDIN_FILENO, 0, SEEK_CUR), 0)));
    if (!is_command)
        transfer_add_output(json, member_text(task, "method"), result.output);
    bool reported = events_write(&events, "result",
                                 json_pack("{so sb}", "result", json, "commit_due", result.commit_due));
    result_free(&result);
    return reported;
}

static bool run_task(const struct worker_config *worker, int file, struct prepared_jail *prepared)
{
    AUTO_JSON json_t *task = text_read_json_file(file);
    close(file);
    if (json_unpack_ex(task, NULL, JSON_VALIDATE_ONLY, "{ss so ss sI sb}", "method", "params", "id", "uid",
                       "streams") < 0)
        return false;
    AUTO_REQUEST struct request request = {0};
    struct error refusal;
    bool refused = request_build(&request, worker->config, member_text(task, "method"),
                                 json_object_get(task, "params"), &refusal) < 0;
    return run(worker, task, &request, refused ? &refusal : NULL, prepared);
}

int supervise(void *argument)
{
    const struct worker_config *worker = argument;
    if (setrlimit(RLIMIT_NOFILE, &worker->config->open_files) < 0)
        return STATUS_REFUSED;
    struct prepared_jail prepared = PREPARED_JAIL_NONE;
    struct error ignored; /* The call tries again, and can then report the error. */
    prepared_jail_ensure(&prepared, worker->expected, &worker->config->caller, worker->config->cgroup_dir,
                         &ignored);
    int task;
    bool reported = child_await(&task) && run_task(worker, task, &prepared);
    if (prepared_jail_is_heavy(&prepared))
        prepared_jail_destroy(&prepared);
    close_range(CHANNEL_STDOUT, CHANNEL_REPORTS, 0);
    prepared_jail_destroy(&prepared);
    return reported ? 0 : STATUS_REFUSED;
}
