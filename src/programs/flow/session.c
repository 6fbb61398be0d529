/* One process's work on a run and its children. */
#include "programs/flow/session.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "programs/flow/run.h"
#include "programs/flow/service_request.h"
#include "programs/flow/tamper_check.h"

/* A replay creates no key. If its run needs one that is missing, run_load reports that. */
static int load_key(struct flow_session *session, struct error *err)
{
    const char *path = arena_printf(&session->arena, "%s.key", session->run_dir.ledger);
    if (record_key_load(&session->key, path, !session->replaying, err) == 0 ||
        (session->replaying && err->code == ENOENT))
        return 0;
    return error_context(err, "the ledger %s", session->ledger.path);
}

int session_lock_run(struct flow_session *session, const char *id, struct error *err)
{
    /* Otherwise the program could read this process's API keys and descriptors through /proc. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(err, errno, "become undumpable");
    if (run_dir_enter(&session->run_dir, &session->arena, session->ledger.path, id, err) < 0 ||
        load_key(session, err) < 0)
        return -1;
    if (session->replaying)
        return 0;
    if (run_dir_lock(&session->run_dir, id, err) < 0)
        return -1;
    return run_dir_await_previous_owner(&session->run_dir, session->print, err);
}

int session_check_budgets(const struct flow_session *session, struct error *err)
{
    const struct ledger_usage *used = &session->usage;
    const struct {
        const char *name;
        uint64_t used, needed;
    } budgets[] = {
        {"steps", used->steps, 1},
        {"tokens", used->input_tokens + used->output_tokens, 1},
        {"violations", used->violations, 0},
    };
    for (size_t i = 0; i < COUNT(budgets); i++) {
        uint64_t allowed = member_count(session->budgets, budgets[i].name);
        if (json_object_get(session->budgets, budgets[i].name) &&
            budgets[i].used + budgets[i].needed > allowed)
            return error_set(err, 0,
                             "it has had %" PRIu64 " %s, and its budget is %" PRIu64
                             "; to go on, resume it with a higher --max-%s",
                             budgets[i].used, budgets[i].name, allowed, budgets[i].name);
    }
    return 0;
}

/* Leaves out those that the caller ignores, as nohup(1) does. */
static sigset_t termination_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    }
    return set;
}

/* A second signal kills the process. A resume recovers from that as from any crash. */
static void on_signal(int fd, short what, void *owner)
{
    (void)what;
    struct run *run = owner;
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return;
    sigset_t ending = termination_signals();
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
    if (run->steps.busy)
        run->session->print("finishing the steps in flight; another signal stops at once");
    run_halt(run, "canceled", 128 + (int)info.ssi_signo, "by a signal");
}

static void on_stopped(struct run *run)
{
    event_base_loopbreak(run->session->base);
}

static int run_event_loop(struct run *run, struct error *err)
{
    struct event_base *base = run->session->base;
    sigset_t ending = termination_signals();
    AUTO_FD int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (signals < 0)
        return error_set(err, errno, "signalfd");
    struct event *watch = event_new(base, signals, EV_READ, on_signal, run);
    event_add(watch, NULL);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    int status = run_start(run, STDOUT_FILENO, err);
    if (status == 0 && event_base_dispatch(base) < 0)
        status = error_set(err, errno, "the event loop");
    event_free(watch);
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
    return status;
}

static int load_run_settings(struct flow_session *session, const struct run *run, struct error *err)
{
    const json_t *first = run->history.first;
    struct service_link *service = &session->service;
    json_object_update_missing(session->budgets,
                               json_object_get(run->history.start ? run->history.start : first, "budgets"));
    service->socket = service->socket ? service->socket : member_string(first, "socket");
    service->policies = member_string(first, "policies");
    service->root = member_text(first, "workdir");
    service->program_files = json_object_get(first, "program_files");
    service->run_dir = &session->run_dir;
    /* The program can read the service's environment, so that has no real key either. */
    service->environment = model_endpoint_environment(run->models, &session->arena);
    return ledger_run_add_usage(&session->usage, &run->history, &session->ledger, err);
}

/* A private service with the shipped policies is not started for this: none of those has a write grant. */
static int describe_service(struct flow_session *session, struct error *err)
{
    struct service_link *service = &session->service;
    if (session->replaying || (!service->socket && !service->policies))
        return 0;
    service->description = service_request_await(service, session->base, "describe", err);
    if (!service->description)
        return -1;
    return tamper_check_ledger(&session->run_dir, service->description, err);
}

int session_run(struct flow_session *session, const char *id, struct error *err)
{
    session->base = event_base_new();
    if (!session->base)
        return error_set(err, errno, "make the event loop");
    struct run run = {.session = session, .stopped = on_stopped};
    bool failed = run_load(&run, id, err) < 0 || load_run_settings(session, &run, err) < 0 ||
                  describe_service(session, err) < 0 || run_event_loop(&run, err) < 0;
    session->outcome = run.outcome;
    run_free(&run);
    return failed ? -1 : 0;
}

void session_close(struct flow_session *session)
{
    service_link_close(&session->service);
    if (session->base) {
        /* A connection that was closed with a callback pending is freed only on the next turn. */
        event_base_loop(session->base, EVLOOP_NONBLOCK);
        event_base_free(session->base);
    }
    ledger_close(&session->ledger);
    run_dir_close(&session->run_dir);
    json_decref(session->budgets);
    arena_free(&session->arena);
}
