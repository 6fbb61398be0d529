/*
 * Keeps a session's jail in step with the host, and with each call's caller.
 *
 * The order is always the same: what the tool has left is dealt with first, as at a fresh call's end, and
 * only then is the jail planned again, as for a fresh call. A new plan takes the files that it finds for the
 * host's.
 */
#include <time.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/jail/update.h"
#include "sandbox/monitor/mirror.h"
#include "sandbox/monitor/sweep.h"
#include "sandbox/session/session.h"
#include "sandbox/staging/recovery.h"
#include "sandbox/supervisor/explain.h"
#include "sandbox/supervisor/trigger.h"

enum {
    WATCH_DELAY_US = 20 * 1000, /* a shorter call is spared the thread; see start_mask_watch */
    REST_DELAY_US = 1000 * 1000 /* calls that follow one another share an inotify instance */
};

static bool has_processes(const struct session *session)
{
    const struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link)
        if (call->has_processes || call->phase == SESSION_CALL_STARTING)
            return true;
    return false;
}

/* Its thread reads the plan, and what the tool has touched. */
static void stop_watch(struct session *session)
{
    mask_watch_stop(&session->whole.mask_watch);
    mask_watch_join(&session->whole.mask_watch);
}

static int start_watch(struct session *session, struct error *err)
{
    struct mask_watch *watch = &session->whole.mask_watch;
    session->host.timer.deadline_us = 0;
    if (watch->thread.started || mask_watch_start(watch, err) == 0)
        return 0;
    session_end(session, OUTCOME_SETUP_FAILED, "when its masks could not be watched: %s", err->message);
    return -1;
}

static void on_timer(void *owner)
{
    struct session *session = owner;
    if (session->host.has_run && session->phase != SESSION_DEAD)
        start_watch(session, ERROR_IGNORED);
    else
        mask_watch_rest(&session->whole.mask_watch);
}

/* The tool has no process. Until it has one again, nothing in the session runs or watches. */
static int fall_idle(struct session *session, const struct host_report *report, struct error *err)
{
    struct session_host *host = &session->host;
    struct mask_watch *watch = &session->whole.mask_watch;
    jail_send(session->sandbox.jail, JAIL_IDLE, true);
    stop_watch(session);
    host->timer.deadline_us = watch->has_events ? clock_now_us() + REST_DELAY_US : 0;
    bool may_find = host_search_may_find(session);
    host->needs_plan |= watch->secrets || (may_find && host_plan_is_stale(session, false));
    bool searches = may_find && (host->needs_plan || host_search_is_beyond_stamps(session));
    int status = searches ? host_search(session, report, err) : 0;
    project_end_report_secrets(&session->whole, report->notices);
    mask_watch_forget(watch);
    if (host_search_settle(session, searches, status < 0 ? ERROR_IGNORED : err) < 0) {
        session_end(session, OUTCOME_SETUP_FAILED, "when it could not read the workdir's repositories");
        return -1;
    }
    /* A staged session's end sweeps again, by the plan that it then has. */
    if (searches && session->sandbox.staging.active)
        host_plan_renew(session, false, report->notices, ERROR_IGNORED);
    return status;
}

/*
 * The tool has processes. The plan follows the search at once, so that nothing is found twice. Unless
 * NEEDS_PLAN, one that cannot be made is left for the next call to fail on.
 */
static int catch_up(struct session *session, const struct host_report *report, bool needs_plan,
                    struct error *err)
{
    bool was_watching = session->whole.mask_watch.thread.started;
    bool is_stale = host_plan_is_stale(session, true);
    int status = 0;
    if (host_search_may_find(session) && (is_stale || host_search_is_beyond_stamps(session))) {
        stop_watch(session);
        status = host_search(session, report, err);
        is_stale = is_stale || host_plan_is_stale(session, true);
    }
    if (is_stale) {
        struct error failure;
        stop_watch(session);
        project_end_report_secrets(&session->whole, report->notices);
        if (host_plan_renew(session, true, report->notices, &failure) < 0 && needs_plan && status == 0) {
            *err = failure;
            status = -1;
        }
    }
    if (!session->sandbox.staging.active)
        touched_forget_finished(&session->whole.touched);
    if (was_watching && start_watch(session, status < 0 ? ERROR_IGNORED : err) < 0)
        return -1;
    return status;
}

static void send_unsent(struct session_host *host, const struct host_report *report)
{
    struct violations *log = &host->unsent_log;
    notices_add_all(report->notices, &host->unsent_notices);
    for (size_t i = 0; i < log->count; i++)
        sweep_log_write(report->log, log->items[i].target, log->items[i].rule, log->items[i].hint);
    notices_free(&host->unsent_notices);
    violations_free(log);
    host->unsent_notices = (struct notices){0};
    *log = (struct violations){.policy = log->policy};
}

static struct host_report report_to(struct session_call *call)
{
    return (struct host_report){&call->result.notices, &call->result.violations,
                                (char *const *)call->request.argv.items};
}

static int follow_host(struct session *session, const struct host_report *report, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    if (has_processes(session))
        return catch_up(session, report, true, err);
    if (session->host.has_run && fall_idle(session, report, err) < 0)
        return -1;
    /* No socket of the tool's is left, so any that is older is the host's. */
    clock_gettime(CLOCK_REALTIME_COARSE, &sandbox->classifier.started);
    if (!host_plan_is_stale(session, false))
        return 0;
    if (recovery_finish(session->request.caller->state, sandbox->plan.workdir, err) < 0)
        return -1;
    return host_plan_renew(session, false, report->notices, err);
}

/* A new repository, hidden file or reviewed name can need more calls trapped, and so can the command. */
static int renew_filter(const struct session_call *call, struct error *err)
{
    struct session *session = call->session;
    bool needs_reads = call->plan.may_run_scripts || call->limits.open_files != UNLIMITED;
    struct filter_request wanted = sandbox_filter(&session->sandbox, needs_reads),
                          *known = &session->host.filter;
    struct filter_programs programs = {0};
    if (wanted.also_watched == known->also_watched && wanted.traps.level == known->traps.level &&
        wanted.traps.directories == known->traps.directories && wanted.hears_reads == known->hears_reads)
        return 0;
    if (filter_choose(&programs, &wanted, session->sandbox.jail->level, err) < 0) {
        filter_programs_free(&programs);
        return error_context(err, "seccomp");
    }
    filter_programs_free(&session->filter);
    session->filter = programs;
    session_spare_discard(session);
    *known = wanted;
    return 0;
}

static int plan_call(struct session_call *call, struct error *err)
{
    struct session *session = call->session;
    const struct session_request *request = &call->request;
    struct call_plan_request wanted = {.argv = (char *const *)request->argv.items,
                                       .cwd = request->cwd ? request->cwd : session->sandbox.plan.workdir,
                                       .env = request->env,
                                       .caller_env = request->caller_env,
                                       .is_caller_trusted = request->options.is_caller_trusted};
    if (call_plan_build(&call->plan, &session->host.caller, &session->sandbox.plan, &wanted, err) < 0)
        return -1;
    notices_add_all(&call->result.notices, &call->plan.notices);
    host_plan_tell_once(&session->host, &call->result.notices, &call->plan.lacking);
    return 0;
}

static int wake(struct session *session, struct error *err)
{
    struct sandbox *sandbox = &session->sandbox;
    struct mask_watch *watch = &session->whole.mask_watch;
    bool was_idle = !session->host.has_run;
    session->host.has_run = true;
    if (was_idle)
        jail_send(sandbox->jail, JAIL_IDLE, false);
    git_watch_forget_call(&session->whole.git);
    hard_links_free(&session->whole.links);
    bool is_exposed = !watch_traps_reads(sandbox->jail->level) && mask_watch_has_hidden_file(&sandbox->plan);
    if (!watch->thread.started)
        watch->is_urgent = is_exposed || sandbox->jail->has_tripwire;
    if (is_exposed)
        return start_watch(session, err);
    if (was_idle)
        session->host.timer.deadline_us = clock_now_us() + WATCH_DELAY_US;
    return 0;
}

void session_host_start(struct session *session)
{
    struct session_host *host = &session->host;
    host->unsent_log.policy = &session->request.policy->audit;
    host->timer = (struct watch){.fd = -1, .ready = on_timer, .owner = session};
    loop_add(&session->whole.loop, &host->timer);
    session->whole.mask_watch.keeps_events = true;
    jail_send(session->sandbox.jail, JAIL_IDLE, true);
    host_plan_tell_once(host, &host->unsent_notices, &session->sandbox.plan.notices);
}

int session_host_before_call(struct session_call *call, struct string_list *environment, struct error *err)
{
    struct session *session = call->session;
    struct sandbox *sandbox = &session->sandbox;
    struct host_report report = report_to(call);
    send_unsent(&session->host, &report);
    /* Init does its part meanwhile. */
    AUTO_FD int refreshed = -1;
    if (jail_refresh_begin(sandbox->jail, &sandbox->plan, &refreshed, err) < 0 ||
        follow_host(session, &report, err) < 0 || jail_refresh_await(refreshed, err) < 0)
        return -1;
    if (review_follow(sandbox->review, sandbox->jail, err) < 0 || plan_call(call, err) < 0 ||
        renew_filter(call, err) < 0)
        return -1;
    mirror_catch_up(sandbox->tripwire, &sandbox->classifier, true);
    *environment = call->plan.environment;
    return wake(session, err);
}

int session_host_after_call(struct session_call *call, struct error *err)
{
    struct session *session = call->session;
    struct host_report report = report_to(call);
    /* Its end is about to do all of this, and a dead jail takes no plan. */
    if (session->phase != SESSION_SERVING || !session->host.has_run)
        return 0;
    bool may_find = host_search_may_find(session);
    if (may_find)
        review_report_edits(session->sandbox.review, report.notices);
    if (!has_processes(session))
        return fall_idle(session, &report, err);
    return may_find ? catch_up(session, &report, false, err) : 0;
}

void session_host_explain(struct session_call *call)
{
    if (call->observer.hears_reads)
        trigger_log_copies_read(&call->session->sandbox, &call->result.violations);
    struct plan view = call_plan_view(&call->plan, &call->session->sandbox.plan);
    explain_result(&call->result, &view, (char *const *)call->request.argv.items);
}

void session_host_idle(struct session *session)
{
    struct session_host *host = &session->host;
    struct host_report report = {&host->unsent_notices, &host->unsent_log, session->request.argv};
    struct error err;
    if (!host->has_run)
        return;
    if (host_search_may_find(session))
        review_report_edits(session->sandbox.review, report.notices);
    if (fall_idle(session, &report, &err) < 0)
        notices_printf(report.notices, "appeared", NULL, "after a call had returned: %s", err.message);
}

void session_host_end(struct session *session)
{
    struct sandbox *sandbox = &session->sandbox;
    struct host_report report = {.notices = &session->result.notices, .log = &session->result.violations};
    send_unsent(&session->host, &report);
    caller_plan_free(&session->host.caller);
    mask_watch_stop(&session->whole.mask_watch);
    /* All that has changed since the last search is the host's, which only a watched jail would know. */
    if (!session->host.has_run && !sandbox->staging.active) {
        planted_free(&sandbox->planted);
        sandbox->plan.absent_names.count = 0;
    }
}
