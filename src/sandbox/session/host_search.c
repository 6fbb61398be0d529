/* Deals with what a session's processes have left in the host's files, while the jail lives on. */
#include "sandbox/monitor/sweep.h"
#include "sandbox/session/session.h"
#include "sandbox/session/take_out.h"

static bool is_watched(const struct session *session)
{
    return watch_traps_network(session->sandbox.jail->level);
}

/* A process can write to a file that it opened long ago, so `last_change` stays set while any is left. */
bool host_search_may_find(const struct session *session)
{
    return session->host.has_run && (!is_watched(session) || session->whole.touched.last_change);
}

/* A write through a mapping need not change a file's times. */
bool host_search_is_beyond_stamps(struct session *session)
{
    return !session->sandbox.staging.active && (planted_has_writable(&session->sandbox.planted) ||
                                                touched_has_deep_repository(&session->whole.touched));
}

static int take_out(struct session *session, const struct host_report *report, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    AUTO_ARENA struct arena arena = {0};
    char id[RESULT_ID_SIZE];
    result_make_id(id);
    struct planted_search search = {.root = sandbox->classifier.host_root,
                                    .id = id,
                                    .touched = &session->whole.touched,
                                    .was_watched = is_watched(session),
                                    .log = report->log,
                                    .notices = report->notices};
    int found = planted_check(&sandbox->planted, &search, err);
    /* The marks decide what the next plan hides and protects. */
    session->host.needs_plan |= project_end_mark_secrets(&session->whole);
    if (found <= 0)
        return found;
    review_expect_held(sandbox->review);
    return take_out_in_child(&sandbox->planted, &search, session->request.caller->state,
                             staging_command_line(&arena, report->argv), err);
}

int host_search(struct session *session, const struct host_report *report, struct error *err)
{
    struct supervisor *whole = &session->whole;
    AUTO_ARENA struct arena arena = {0};
    git_pruner_sweep(&whole->git.pruner, report->log);
    sweep_absent_names(&(struct sweep){.plan = &session->sandbox.plan,
                                       .checked = git_writer_made(&whole->git.writer, &arena),
                                       .touched = &whole->touched,
                                       .was_watched = is_watched(session),
                                       .log = report->log,
                                       .notices = report->notices});
    /* Nothing of a staged change reaches the host before the session's end, which searches all of it. */
    return session->sandbox.staging.active ? 0 : take_out(session, report, err);
}

int host_search_settle(struct session *session, bool has_searched, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    struct planted *planted = &sandbox->planted;
    session->host.has_run = false;
    git_hider_free(&session->whole.git.hider);
    hard_links_free(&session->whole.links);
    if (sandbox->staging.active)
        return 0;
    bool has_notes = has_searched || planted->late_masks || session->whole.touched.tops;
    touched_free(&session->whole.touched);
    if (!has_notes)
        return 0;
    planted_free(planted);
    return planted_begin(planted, &sandbox->plan, sandbox->classifier.host_root, err);
}
