/* The rounds of `tooljail learn`, and the questions between them. */
#include "programs/tooljail/learn_session.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/cmdline/cli.h"
#include "lib/result/result.h"
#include "sandbox/supervisor/prompt.h"

enum {
    STATUS_NOT_CLEAN = 1,
    STATUS_SIGNALED = 128
};

static const char *describe(struct arena *arena, const struct proposal *proposal)
{
    if (proposal->kind == PROPOSAL_HOST)
        return arena_printf(arena, "connect to %s (for real, in each later round)", proposal->target);
    bool writes = proposal->kind == PROPOSAL_WRITE;
    return arena_printf(arena, "%s%s %s%s%s", writes ? "write (for real, in each later round)" : "read",
                        proposal->directory ? " all in" : "", proposal->target,
                        proposal->real ? ", which leads to " : "", proposal->real ? proposal->real : "");
}

static enum proposal_state decide(struct learn_session *session, const struct proposal *proposal)
{
    struct arena *arena = session->scan.denylist.arena;
    /* It opens nothing: see let_names_resolve. */
    if (proposal->kind == PROPOSAL_LOOKUP)
        return PROPOSAL_OPEN;
    const char *what = describe(arena, proposal);
    if (session->yes) {
        cli_print("the tool may now %s", what);
        return PROPOSAL_OPEN;
    }
    enum prompt_answer answer =
        prompt_ask(arena_printf(arena, "allow the tool to %s ?", what), true, UINT64_MAX);
    if (answer == PROMPT_YES || answer == PROMPT_NO)
        return answer == PROMPT_YES ? PROPOSAL_OPEN : PROPOSAL_DECLINED;
    if (answer == PROMPT_INTERRUPTED)
        session->round.stopped_by = SIGINT;
    return PROPOSAL_WANTED;
}

/* Returns whether anything was opened. */
static bool decide_all(struct learn_session *session)
{
    struct host *host = &session->scan.host;
    bool opened = false;
    for (struct proposal *proposal; (proposal = proposals_next(&session->proposals));) {
        if (session->yes || prompt_is_possible())
            proposal->state = decide(session, proposal);
        if (proposal->state == PROPOSAL_WANTED)
            break;
        opened |= proposal->state == PROPOSAL_OPEN;
        if (proposal->state == PROPOSAL_OPEN && proposal->kind == PROPOSAL_WRITE)
            LIST_ADD(host->arena, &host->writable, proposal->real ? proposal->real : proposal->target);
    }
    return opened;
}

static bool has_open(const struct proposals *proposals, enum proposal_kind kind)
{
    for (size_t i = 0; i < proposals->count; i++)
        if (proposals->items[i].kind == kind && proposals->items[i].state == PROPOSAL_OPEN)
            return true;
    return false;
}

static bool is_stopped(struct learn_round *round)
{
    int pending = sigtimedwait(&round->stop_signals, NULL, &(struct timespec){0});
    if (pending > 0)
        round->stopped_by = pending;
    return round->stopped_by;
}

static void announce(const struct learn_session *session, unsigned number)
{
    const struct proposals *proposals = &session->proposals;
    bool real = has_open(proposals, PROPOSAL_WRITE) || has_open(proposals, PROPOSAL_HOST);
    cli_print("round %u%s%s", number, has_open(proposals, PROPOSAL_LOOKUP) ? ", to learn ports" : "",
              real ? "; what it does through the opened write grants and hosts is real" : "");
}

/* Runs a round, and makes proposals of its violations. Returns the status that `learn` would end with. */
static int run_round(struct learn_session *session, unsigned number)
{
    AUTO_JSON json_t *result = NULL;
    struct error err;
    announce(session, number);
    if (round_run(&result, &session->round, &err) < 0)
        return cli_fail(&err);
    AUTO_ARENA struct arena arena = {0};
    struct result parsed = result_from_json(&arena, result);
    const char *audit = parsed.enforcement.audit;
    int status = result_status(&parsed);
    if (*result_error(&parsed))
        cli_print("%s", result_error(&parsed));
    if (parsed.outcome == OUTCOME_NEEDS_APPROVAL) {
        cli_print("the policy needs a yes, so nothing ran; give one at a terminal, or with --approve");
        return STATUS_NEEDS_APPROVAL;
    }
    if (parsed.outcome == OUTCOME_SETUP_FAILED)
        return STATUS_REFUSED;
    if (audit && strcmp(audit, "full") != 0) {
        cli_print("this host cannot log every refusal (%s), so nothing can be learnt; see tooljail doctor",
                  audit);
        return STATUS_REFUSED;
    }
    size_t refused =
        proposals_add_violations(&session->proposals, json_object_get(result, "violations"), status != 0);
    session->draft.summary = arena_printf(
        session->scan.denylist.arena, "In round %u, the last, it %s with status %d and %zu violation%s.",
        number, status ? "failed" : "passed", status, refused, refused == 1 ? "" : "s");
    session->tool_failed = status != 0;
    return status || refused ? STATUS_NOT_CLEAN : 0;
}

static void explain_end(const struct learn_session *session, int status, bool at_bound)
{
    const struct proposals *proposals = &session->proposals;
    cli_print("%s", session->draft.summary);
    if (at_bound)
        cli_print("there is more to learn; raise --rounds, or go on from the draft with -p");
    else if (proposals_next(proposals))
        cli_print(
            "with no terminal to ask at and no --yes, nothing was opened; the draft's comments say what "
            "was refused");
    else if (status)
        cli_print("nothing is left to propose; the draft's comments say what stays refused");
}

int learn_session_run(struct learn_session *session)
{
    for (unsigned number = 1;; number++) {
        /* A round with open lookups allows more than the draft does, so it does not validate the draft. */
        bool tentative = has_open(&session->proposals, PROPOSAL_LOOKUP);
        int status = run_round(session, number);
        bool failed = status != 0 && status != STATUS_NOT_CLEAN, last = number == session->max_rounds;
        bool again = !failed && !last && !is_stopped(&session->round) && (decide_all(session) || tentative);
        bool stopped = is_stopped(&session->round);
        if (session->draft.summary && (stopped || failed || (last && tentative)))
            session->draft.summary = "Learning was cut short, so no round has tried this draft to its end.";
        if (stopped || failed)
            return stopped ? STATUS_SIGNALED + session->round.stopped_by : status;
        if (again)
            continue;
        if (session->tool_failed && !proposals_next(&session->proposals))
            proposals_withdraw_guesses(&session->proposals);
        explain_end(session, status, last && (tentative || proposals_next(&session->proposals)));
        return tentative ? STATUS_NOT_CLEAN : status;
    }
}
