/* The service's event loop: connections, signals, upkeep and draining. */
#include "programs/service/service.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

enum {
    PRUNE_EVERY_US = 60 * 1000 * 1000
};

static sigset_t taken_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGCHLD);
    return set;
}

void service_block_signals(void)
{
    sigset_t set = taken_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    /* A supervisor inherits this, and would not take a cancellation that is ignored. */
    signal(SIGTERM, SIG_DFL);
}

void service_review(struct service *service)
{
    event_active(service->review, 0, 0);
}

static void on_review(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct service *service = owner;
    queue_advance(service);
    if (!service->draining || queue_count(service, JOB_RUNNING) || service->errands)
        return;
    event_del(service->arrivals);
    for (struct peer *peer = TAILQ_FIRST(&service->peers); peer; peer = TAILQ_NEXT(peer, link))
        peer_finish(peer);
    if (service->peer_count == 0)
        event_base_loopbreak(service->events);
}

static void on_arrival(int listener, short what, void *owner)
{
    (void)what;
    struct service *service = owner;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        peer_accept(service, fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors, most likely. The next tick tries again. */
        struct error err;
        error_format(&err, errno, "accept a connection");
        service->say("%s", err.message);
        event_del(service->arrivals);
    }
}

static void on_hangup(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    peer_reap(owner);
}

static void reload(struct service *service)
{
    struct remit *remit = &service->remit;
    struct error err;
    spares_dismiss(&service->spares); /* It has a copy of the policies. */
    if (catalog_load(&remit->catalog, service->policies_dir, &remit->caller, &err) < 0)
        service->say("the policies stay as they were: %s", err.message);
    else
        service->say("reloaded the policies");
}

static void on_signal(int fd, short what, void *owner)
{
    (void)what;
    struct service *service = owner;
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD) {
        spares_reap(&service->spares);
    } else if (info.ssi_signo == SIGHUP) {
        reload(service);
    } else if (service->draining) {
        service->say("canceling the calls that are left");
        queue_cancel(service);
    } else {
        service->say("finishing the calls in hand; another signal cancels them");
        service->draining = true;
        /* systemd keeps new connections for the next service. */
        if (service->listener.inherited)
            event_del(service->arrivals);
        service_review(service);
    }
}

static void prune(struct service *service)
{
    struct error err;
    service->pruned_us = clock_now_us();
    service->pruned_calls = service->stats.calls;
    if (retention_prune(&service->keep, &service->archive, service->remit.caller.state, &err) < 0)
        service->say("remove old calls: %s", err.message);
}

static void on_tick(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct service *service = owner;
    if (service->stats.calls != service->pruned_calls || clock_now_us() - service->pruned_us > PRUNE_EVERY_US)
        prune(service);
    queue_save(service);
    if (!service->draining)
        event_add(service->arrivals, NULL);
}

static int serve(struct service *service, struct error *err)
{
    prune(service);
    if (queue_recover(service, err) < 0)
        return -1;
    service->say("listening on %s", service->listener.path);
    if (event_base_dispatch(service->events) < 0)
        return error_set(err, errno, "the event loop");
    queue_save(service);
    size_t unsaved = queue_count(service, JOB_UNSAVED);
    return unsaved ? error_set(err, 0, "%zu results could not be stored; those calls count as interrupted",
                               unsaved)
                   : 0;
}

int service_run(struct service *service, struct error *err)
{
    sigset_t taken = taken_signals();
    AUTO_FD int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_FD int hangups = service->hangups = epoll_create1(EPOLL_CLOEXEC);
    if (signals < 0 || hangups < 0 || !(service->events = event_base_new()))
        return error_set(err, errno, "make the event loop");
    TAILQ_INIT(&service->peers);
    TAILQ_INIT(&service->queue.jobs);
    service->started_us = clock_now_us();
    service->spares =
        (struct spares){.events = service->events,
                        .commission = {.remit = &service->remit, .allow_approve = service->allow_approve}};

    struct event *watches[] = {
        service->arrivals =
            event_new(service->events, service->listener.fd, EV_READ | EV_PERSIST, on_arrival, service),
        service->review = event_new(service->events, -1, 0, on_review, service),
        event_new(service->events, signals, EV_READ | EV_PERSIST, on_signal, service),
        event_new(service->events, hangups, EV_READ | EV_PERSIST, on_hangup, service),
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
    spares_end(&service->spares);
    while (!TAILQ_EMPTY(&service->peers))
        peer_close(TAILQ_FIRST(&service->peers));
    for (size_t i = 0; i < COUNT(watches); i++)
        if (watches[i])
            event_free(watches[i]);
    /* A closed connection is freed only after its deferred callbacks. An errand's would find its job gone. */
    if (!service->errands)
        event_base_loop(service->events, EVLOOP_NONBLOCK);
    event_base_free(service->events);
    stats_free(&service->stats);
    return status;
}
