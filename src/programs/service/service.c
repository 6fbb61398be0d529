/* The service's event loop: connections, signals, upkeep and draining. */
#include "programs/service/service.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"

enum {
    PRUNE_EVERY_US = 60 * 1000 * 1000
};

#define HANDLED_SIGNALS SIGNAL_SET(SIGTERM, SIGINT, SIGHUP, SIGCHLD)

void service_block_signals(void)
{
    sigset_t set = HANDLED_SIGNALS;
    sigprocmask(SIG_BLOCK, &set, NULL);
    /* A supervisor inherits this, and could not be canceled if SIGTERM were ignored. */
    signal(SIGTERM, SIG_DFL);
}

void service_schedule(struct service *service)
{
    event_active(service->scheduled, 0, 0);
}

/* A server in the background, or a terminal, would never end by itself. */
static bool has_call_in_hand(const struct served_session *session)
{
    EACH_JOB (job, session->service)
        if ((job->state == JOB_QUEUED ||
             (job->state == JOB_RUNNING && !member_is_true(job->params, "background") &&
              !request_has_terminal(job->params))) &&
            member_is(job->params, "session", session->name))
            return true;
    return false;
}

static void stop_unused_sessions(struct service *service)
{
    EACH_SESSION (session, service)
        if (session->state != SERVED_ENDING && !has_call_in_hand(session))
            sessions_stop(session, "when the service stopped");
}

/* Those in a session end with it. */
static void cancel_background_calls(struct service *service)
{
    EACH_JOB (job, service) {
        if (job->is_open_ended && !job_is_in_session(job) && !job->canceled) {
            job->cancel_reason = "the service stopped";
            job_cancel(job);
        }
    }
}

static void on_scheduled(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct service *service = owner;
    queue_advance(service);
    if (!service->draining)
        return;
    stop_unused_sessions(service);
    cancel_background_calls(service);
    if (queue_count(service, JOB_RUNNING) || queue_count(service, JOB_LINGERING) ||
        service->change_commands || service->sessions.count || service->sessions.exchanges)
        return;
    event_del(service->accepting);
    for (struct service_client *client = TAILQ_FIRST(&service->clients); client;
         client = TAILQ_NEXT(client, link))
        client_finish(client);
    if (service->client_count == 0)
        event_base_loopbreak(service->events);
}

static void on_accept(int listener, short what, void *owner)
{
    (void)what;
    struct service *service = owner;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        client_accept(service, fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors, most likely. The next tick tries again. */
        struct error err;
        error_format(&err, errno, "accept a connection");
        service->log("%s", err.message);
        event_del(service->accepting);
    }
}

/* Closes the half-closed clients that have hung up. */
static void on_hangup(int hangups, short what, void *owner)
{
    (void)what, (void)owner;
    struct epoll_event gone;
    while (epoll_wait(hangups, &gone, 1, 0) == 1)
        client_close(gone.data.ptr);
}

static void reload(struct service *service)
{
    struct service_config *config = &service->config;
    struct error err;
    spares_discard(&service->spares); /* It has a copy of the policies. */
    if (catalog_load(&config->catalog, service->policies_dir, &config->caller, &err) < 0)
        service->log("the policies stay as they were: %s", err.message);
    else
        service->log("reloaded the policies");
    sessions_review(service);
}

static void on_signal(int fd, short what, void *owner)
{
    (void)what;
    struct service *service = owner;
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD) {
        spares_reap(&service->spares, WNOHANG);
        sessions_reap(service);
    } else if (info.ssi_signo == SIGHUP) {
        reload(service);
    } else if (service->draining) {
        service->log("canceling the calls that are left");
        EACH_JOB (job, service)
            job_cancel(job);
    } else {
        service->log("finishing the calls in hand; another signal cancels them");
        service->draining = true;
        /* systemd keeps new connections for the next service. */
        if (service->listener.inherited)
            event_del(service->accepting);
        service_schedule(service);
    }
}

/* --until-stdin-closes. The program that started the service has ended, so nobody awaits any call. */
static void on_stdin(int fd, short what, void *owner)
{
    (void)what;
    struct service *service = owner;
    char ignored[512];
    if (read(fd, ignored, sizeof ignored) > 0)
        return;
    event_del(service->stdin_watch);
    service->draining = true;
    EACH_JOB (job, service)
        job_cancel(job);
    service_schedule(service);
}

static void prune(struct service *service)
{
    struct error err;
    service->pruned_us = clock_now_us();
    service->pruned_calls = service->stats.calls;
    if (retention_prune(&service->keep, &service->call_store, service->config.caller.state, &err) < 0)
        service->log("remove old calls: %s", err.message);
}

static void on_tick(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct service *service = owner;
    if (service->stats.calls != service->pruned_calls || clock_now_us() - service->pruned_us > PRUNE_EVERY_US)
        prune(service);
    queue_save(service);
    if (!service->draining)
        event_add(service->accepting, NULL);
}

static int serve(struct service *service, struct error *err)
{
    prune(service);
    if (queue_recover(service, err) < 0)
        return -1;
    service->log("listening on %s", service->listener.path);
    if (event_base_dispatch(service->events) < 0)
        return error_set(err, errno, "the event loop");
    queue_save(service);
    size_t unsaved = queue_count(service, JOB_UNSAVED);
    if (unsaved)
        return error_set(err, 0, "%zu results could not be stored; those calls count as interrupted",
                         unsaved);
    return 0;
}

int service_run(struct service *service, struct error *err)
{
    sigset_t handled = HANDLED_SIGNALS;
    AUTO_FD int signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_FD int hangups = service->hangups = epoll_create1(EPOLL_CLOEXEC);
    if (signals < 0 || hangups < 0 || !(service->events = event_base_new()))
        return error_set(err, errno, "make the event loop");
    TAILQ_INIT(&service->clients);
    TAILQ_INIT(&service->queue.jobs);
    TAILQ_INIT(&service->sessions.all);
    service->started_us = clock_now_us();
    service->spares =
        (struct spares){.events = service->events,
                        .worker = {.config = &service->config, .allow_approve = service->allow_approve}};

    struct event *watches[] = {
        service->accepting =
            event_new(service->events, service->listener.fd, EV_READ | EV_PERSIST, on_accept, service),
        service->scheduled = event_new(service->events, -1, 0, on_scheduled, service),
        event_new(service->events, signals, EV_READ | EV_PERSIST, on_signal, service),
        event_new(service->events, hangups, EV_READ | EV_PERSIST, on_hangup, service),
        service->stdin_watch =
            event_new(service->events, service->until_stdin_closes ? STDIN_FILENO : -1,
                      service->until_stdin_closes ? EV_READ | EV_PERSIST : 0, on_stdin, service),
        event_new(service->events, -1, EV_PERSIST, on_tick, service),
    };
    int status = 0;
    for (size_t i = 0; i < COUNT(watches); i++) {
        bool is_tick = i == COUNT(watches) - 1;
        if (!watches[i] || event_add(watches[i], is_tick ? &(struct timeval){.tv_sec = 1} : NULL) < 0)
            status = error_set(err, errno, "make the event loop");
    }
    if (status == 0)
        status = serve(service, err);

    queue_destroy(service);
    sessions_destroy(service);
    spares_end(&service->spares);
    while (!TAILQ_EMPTY(&service->clients))
        client_close(TAILQ_FIRST(&service->clients));
    for (size_t i = 0; i < COUNT(watches); i++)
        if (watches[i])
            event_free(watches[i]);
    /* A closed connection is freed only after its deferred callbacks. But that of a change command would
     * use a freed job, and that of an exchange a freed session. */
    if (!service->change_commands && !service->sessions.exchanges)
        event_base_loop(service->events, EVLOOP_NONBLOCK);
    event_base_free(service->events);
    return status;
}
