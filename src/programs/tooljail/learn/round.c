/* One round of `learn`. */
#include "programs/tooljail/learn/round.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

enum {
    DISCARD_PORT = 9
};

/* The round loads the very text that the user will get, so what passes here passes there. */
static int load_draft(struct policy *out, const struct learn_round *round, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (draft_write(&text, round->draft, err) < 0)
        return -1;
    AUTO_FD int file = fd_from_bytes("draft", text.data, text.length);
    if (file < 0)
        return error_set(err, errno, "hold the draft in memory");
    struct policy_request request = {.overrides = round->overrides,
                                     .home = round->call.caller->real_home,
                                     .cwd = round->draft->directory ? round->draft->directory : "/"};
    LIST_ADD(&arena, &request.names, arena_printf(&arena, "/dev/fd/%d", file));
    return policy_load(out, &request, err);
}

/*
 * A name that is both allowed and denied at one port resolves, to a stand-in address, but cannot be reached.
 * The connection that follows is refused, and its violation shows the port.
 */
static void let_names_resolve(struct policy *policy, const struct proposals *proposals)
{
    for (size_t i = 0; i < proposals->count; i++) {
        const struct proposal *lookup = &proposals->items[i];
        if (lookup->kind != PROPOSAL_LOOKUP || lookup->state != PROPOSAL_OPEN)
            continue;
        struct network_rule rule = {.kind = NETWORK_NAME, .name = lookup->target, .port = DISCARD_PORT};
        LIST_ADD(&policy->arena, &policy->network.allow, rule);
        LIST_ADD(&policy->arena, &policy->network.deny, rule);
    }
}

static void adapt_for_learning(struct policy *policy, const struct proposals *proposals)
{
    policy->name = "draft";
    if (policy->workdir.mode == WORKDIR_WRITE)
        policy->workdir.mode = WORKDIR_STAGED;
    policy->workdir.commit = COMMIT_NEVER;
    policy->audit.level = AUDIT_FULL;
    policy->audit.logs_stat = true;
    policy->audit.on_violation = ON_VIOLATION_LOG;
    let_names_resolve(policy, proposals);
}

static int call_and_report(const struct learn_round *round, int report)
{
    struct policy policy = {0};
    struct result result;
    result_init(&result);
    struct events events = {.fd = -1, .id = result.id};
    struct call_request request = round->call;
    request.policy = &policy;
    request.events = &events;
    if (lseek(round->input, 0, SEEK_SET) < 0 || dup2(round->input, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        error_format(&result.error, errno, "set up the round's streams");
    } else if (load_draft(&policy, round, &result.error) == 0) {
        adapt_for_learning(&policy, round->draft->proposals);
        call_run(&result, &request);
    }
    AUTO_JSON json_t *json = result_to_json(&result, false);
    result_free(&result);
    policy_free(&policy);
    return text_write_json_line(report, json);
}

static void wait_for_child(struct learn_round *round, pid_t child)
{
    sigset_t awaited = round->stop_signals;
    sigaddset(&awaited, SIGCHLD);
    while (waitpid(child, NULL, WNOHANG) == 0) {
        int number = sigwaitinfo(&awaited, NULL);
        if (number > 0 && number != SIGCHLD) {
            round->stopped_by = number;
            kill(child, SIGTERM);
        }
    }
}

int round_run(json_t **result, struct learn_round *round, struct error *err)
{
    AUTO_FD int report = memfd_create("result", MFD_CLOEXEC);
    pid_t child = report < 0 ? -1 : process_fork();
    if (child < 0)
        return error_set(err, errno, "start a round");
    /* A staged call leaves its process in a user namespace, from which the next could not start. */
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &round->mask, NULL);
        _exit(call_and_report(round, report) < 0);
    }
    wait_for_child(round, child);
    *result = text_read_json_file(report);
    if (*result)
        return 0;
    return error_set(
        err, 0, "the round ended with no result, as when it is killed; try the command with tooljail run");
}
