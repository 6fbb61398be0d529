/* The tracer's thread: its list of tracees, its timer, and the debuggers that wait for it. */
#include "sandbox/monitor/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/thread.h"
#include "sandbox/monitor/traced.h"
#include "sandbox/monitor/tracee.h"

enum {
    CHECK_US = 1000,
    HURRY_US = 200,
    LINGER_TIMEOUT_US = 1000000,
    STOP_TIMEOUT_US = 1000000,
    DETACH_TIMEOUT_US = 5000000, /* a parent in vfork cannot stop, and its child may be the debugger */
    ERESTARTNOINTR = 513,
    /* Without the second, waitpid would reap the children of the supervisor's other threads. */
    TRACEES_ONLY = __WALL | __WNOTHREAD,
    OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD,
};

/* A ptrace call of the tool's, which waits until the tracer has detached from its target. */
struct debugger_request {
    struct debugger_request *next;
    int listener;
    struct seccomp_notif request;
    uint64_t deadline_us; /* 0 until the tracer has seen it */
};

/* A session's command, which waits for the tracer before it execs. */
struct adoption {
    struct adoption *next;
    int pidfd, gate;
};

struct wait_events {
    struct wait_event {
        pid_t tid;
        int status; /* of waitpid */
    } * items;
    size_t count;
};

struct tracer {
    struct thread thread;
    sem_t attached;
    int timer_error, attach_error;
    pid_t init; /* 0 once it is detached */
    bool trapped[SYSCALL_NUMBERS];
    timer_t timer;

    pthread_mutex_t lock; /* for the rest */
    uint64_t check_us;    /* when the timer expires, or 0 */
    bool stopping;
    bool is_marking_wanted, is_marking; /* see tracer_mark_reads */
    struct traced *threads;
    struct debugger_request *debuggers;
    struct adoption *adoptions;
    struct {
        pid_t tid; /* of the request that waits for `answered`, or 0 */
        bool is_traced, has_released;
        sem_t answered;
        tracer_hold_hook *hook;
        void *owner;
        uint64_t count;
    } holds;
};

/* The timer's signal ends the tracer's waitpid. It repeats, since one could come just before that. */
static void set_timer(struct tracer *tracer, uint64_t at_us)
{
    struct itimerspec setting = {.it_value = {(time_t)(at_us / 1000000), (long)(at_us % 1000000) * 1000},
                                 .it_interval = {.tv_nsec = CHECK_US * 1000L}};
    tracer->check_us = at_us;
    timer_settime(tracer->timer, TIMER_ABSTIME, &setting, NULL);
}

/* Has the next check come no later than AT_US, unless that is 0. */
static void schedule_check(struct tracer *tracer, uint64_t at_us)
{
    if (!at_us)
        return;
    at_us = MAX(at_us, clock_now_us() + CHECK_US);
    if (!tracer->check_us || at_us < tracer->check_us)
        set_timer(tracer, at_us);
}

/* Unlocks. The signal is quicker, and the timer makes up for one that comes just before the tracer's wait. */
static void unlock_and_wake(struct tracer *tracer)
{
    set_timer(tracer, clock_now_us() + HURRY_US);
    pthread_mutex_unlock(&tracer->lock);
    thread_interrupt(&tracer->thread);
}

/* The link to the thread, or the list's last. */
static struct traced **find(struct tracer *tracer, pid_t tid)
{
    struct traced **link = &tracer->threads;
    while (*link && (*link)->tid != tid)
        link = &(*link)->next;
    return link;
}

static struct traced *find_or_add(struct tracer *tracer, pid_t tid)
{
    struct traced **link = find(tracer, tid);
    if (!*link) {
        *link = memory_alloc(sizeof **link);
        (*link)->tid = tid;
    }
    return *link;
}

static void remove_thread(struct tracer *tracer, pid_t tid)
{
    struct traced **link = find(tracer, tid), *thread = *link;
    if (thread)
        *link = thread->next;
    free(thread);
}

static pid_t event_tid(pid_t tid)
{
    unsigned long other = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &other);
    return (pid_t)other;
}

/* A debugger may attach to the child before its first stop is seen. But it may also be reaped already. */
static void on_new_thread(struct tracer *tracer, pid_t child)
{
    siginfo_t info;
    if (child && waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT | TRACEES_ONLY) == 0)
        find_or_add(tracer, child);
}

/* A thread that execs takes the tid of its thread group's leader, whose exit is not reported. */
static void on_exec(struct tracer *tracer, pid_t tid, pid_t former)
{
    if (!former || former == tid)
        return;
    remove_thread(tracer, tid);
    find_or_add(tracer, former)->tid = tid;
}

/* Only such a thread has to stop at its exec. Its children inherit that, and lose only time. */
static void on_first_stop(struct traced *thread)
{
    bool leads = tgkill(thread->tid, thread->tid, 0) == 0;
    thread->has_stopped = true;
    if (!leads)
        ptrace(PTRACE_SETOPTIONS, thread->tid, NULL, (long)(OPTIONS | PTRACE_O_TRACEEXEC));
}

/* Returns whether the thread stays in this stop. */
static bool keeps_stopped(struct tracer *tracer, struct traced *thread, int status)
{
    struct hold *hold = &thread->hold;
    bool is_kept = hold->phase == HOLD_AWAITS_STOP && WIFSTOPPED(status) &&
                   tracer->holds.hook(tracer->holds.owner, thread->tid, hold->number);
    hold->phase = is_kept ? HOLD_KEPT : HOLD_NONE;
    hold->status = status;
    return is_kept;
}

static void on_status(struct tracer *tracer, pid_t tid, int status)
{
    int event = status >> 16;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        on_new_thread(tracer, event_tid(tid));
    else if (event == PTRACE_EVENT_EXEC)
        on_exec(tracer, tid, event_tid(tid));
    struct traced *thread = find_or_add(tracer, tid);
    if (keeps_stopped(tracer, thread, status))
        return;
    if (WIFSTOPPED(status) && !thread->has_stopped)
        on_first_stop(thread);
    thread->marking.is_wanted = tracer->is_marking;
    if (tid == tracer->init)
        thread->detaching = event == PTRACE_EVENT_FORK;
    /* A signal may have the tracer copy a socket, whose close could linger. The timer ends that too. */
    if (WIFSTOPPED(status) && (!event || event == PTRACE_EVENT_STOP))
        schedule_check(tracer, clock_now_us() + LINGER_TIMEOUT_US);
    if (WIFSTOPPED(status) && traced_resume(thread, status, tracer->trapped)) {
        schedule_check(tracer, traced_deadline(thread));
        return;
    }
    remove_thread(tracer, tid);
    if (tid == tracer->init)
        tracer->init = 0;
}

static void serve_holds(struct tracer *tracer)
{
    if (tracer->holds.tid) {
        struct traced *thread = *find(tracer, tracer->holds.tid);
        tracer->holds.is_traced = thread && ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) == 0;
        if (tracer->holds.is_traced)
            thread->hold = (struct hold){.phase = HOLD_AWAITS_STOP, .number = ++tracer->holds.count};
        tracer->holds.tid = 0;
        sem_post(&tracer->holds.answered);
    }
    for (struct traced *thread = tracer->threads, *next; thread && tracer->holds.has_released;
         thread = next) {
        next = thread->next;
        if (thread->hold.phase == HOLD_RELEASED)
            on_status(tracer, thread->tid, thread->hold.status);
    }
    tracer->holds.has_released = false;
}

static bool is_target(const struct traced *thread, const struct seccomp_notif *request)
{
    if (request->data.args[0] == PTRACE_TRACEME)
        return thread->tid == (pid_t)request->pid;
    /* A leader that has exited before its other threads never stops again, and cannot be attached to. */
    return tracee_has_id(thread->tid, (pid_t)request->data.args[1]) && tracee_state(thread->tid) != 'Z';
}

/* Returns whether it has replied to the call. */
static bool begin_detach(struct tracer *tracer, struct debugger_request *debugger)
{
    bool is_own_target = false;
    debugger->deadline_us = clock_now_us() + DETACH_TIMEOUT_US;
    for (struct traced *thread = tracer->threads; thread; thread = thread->next) {
        if (is_target(thread, &debugger->request) && ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) == 0) {
            thread->detaching = true;
            is_own_target |= thread->tid == (pid_t)debugger->request.pid;
            schedule_check(tracer, traced_deadline(thread));
        }
    }
    /* It can stop only outside its call, and makes that again afterwards. */
    if (is_own_target)
        notify_send(debugger->listener, debugger->request.id, notify_return(-ERESTARTNOINTR));
    return is_own_target;
}

/* The same. */
static bool serve_debugger(struct tracer *tracer, struct debugger_request *debugger)
{
    if (!debugger->deadline_us && begin_detach(tracer, debugger))
        return true;
    for (const struct traced *thread = tracer->threads; thread; thread = thread->next)
        if (thread->detaching && is_target(thread, &debugger->request) &&
            clock_now_us() < debugger->deadline_us)
            return false;
    notify_send(debugger->listener, debugger->request.id, notify_continue);
    return true;
}

static void serve_debuggers(struct tracer *tracer)
{
    for (struct debugger_request **link = &tracer->debuggers, *debugger; (debugger = *link);) {
        if (serve_debugger(tracer, debugger)) {
            *link = debugger->next;
            free(debugger);
        } else {
            link = &debugger->next;
        }
    }
}

/* 0 or -1 if the process is gone. */
static pid_t pid_of(int pidfd)
{
    char path[64], text[512];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", pidfd);
    const char *line = fd_read_file(AT_FDCWD, path, text, sizeof text) < 0 ? NULL : strstr(text, "\nPid:");
    return line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
}

static void adopt(struct tracer *tracer, const struct adoption *adoption)
{
    pid_t pid = pid_of(adoption->pidfd);
    if (pid <= 0 || ptrace(PTRACE_SEIZE, pid, NULL, (long)OPTIONS) < 0)
        return;
    struct traced *thread = find_or_add(tracer, pid);
    /* If it was reaped meanwhile, the pid is another process's. */
    thread->detaching = pidfd_send_signal(adoption->pidfd, 0, NULL, 0) < 0;
    if (thread->detaching || tracer->is_marking)
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
}

static void serve_adoptions(struct tracer *tracer)
{
    for (struct adoption *adoption; (adoption = tracer->adoptions); free(adoption)) {
        tracer->adoptions = adoption->next;
        adopt(tracer, adoption);
        eventfd_write(adoption->gate, 1);
        close(adoption->gate);
        close(adoption->pidfd);
    }
}

/* Marking starts at a thread's next stop, so running threads are interrupted. */
static void begin_marking(struct tracer *tracer)
{
    tracer->is_marking = true;
    for (const struct traced *thread = tracer->threads; thread; thread = thread->next)
        if (!thread->group_stopped && !thread->deferral.active && !thread->resumption.active)
            ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

static void check_threads(struct tracer *tracer)
{
    uint64_t now = clock_now_us();
    if (!tracer->check_us || now < tracer->check_us)
        return;
    set_timer(tracer, 0);
    for (struct traced *thread = tracer->threads; thread; thread = thread->next) {
        uint64_t deadline = traced_deadline(thread);
        if (deadline && deadline <= now)
            traced_check(thread);
        schedule_check(tracer, deadline);
    }
}

/* Returns when there is an event, or the timer expires. */
static void await_events(struct tracer *tracer, struct wait_events *out, struct arena *arena)
{
    /* Init comes first: while it is traced, a signal from the tool could stop it. */
    pid_t wanted = tracer->init ? tracer->init : -1, tid;
    /* Collect all before resuming any: waitpid prefers the youngest, which could starve the rest. */
    for (int status; (tid = waitpid(wanted, &status, TRACEES_ONLY | (out->count ? WNOHANG : 0))) > 0;)
        LIST_ADD(arena, out, (struct wait_event){tid, status});
    if (out->count || errno != ECHILD)
        return;
    if (tracer->init)
        tracer->init = 0;
    else
        pause();
}

static void serve(struct tracer *tracer)
{
    for (bool stopping = false; !stopping;) {
        AUTO_ARENA struct arena arena = {0};
        struct wait_events events = {0};
        await_events(tracer, &events, &arena);
        pthread_mutex_lock(&tracer->lock);
        for (size_t i = 0; i < events.count; i++)
            on_status(tracer, events.items[i].tid, events.items[i].status);
        if (tracer->is_marking_wanted && !tracer->is_marking)
            begin_marking(tracer);
        serve_holds(tracer);
        serve_adoptions(tracer);
        serve_debuggers(tracer);
        check_threads(tracer);
        stopping = tracer->stopping;
        pthread_mutex_unlock(&tracer->lock);
    }
}

/* Only the thread that has attached can make ptrace requests, and its exit detaches every tracee. */
static void *trace(void *argument)
{
    struct tracer *tracer = argument;
    struct sigevent expiry = {.sigev_notify = SIGEV_THREAD_ID, ._sigev_un._tid = gettid()};
    expiry.sigev_signo = thread_allow_interrupts();
    bool has_timer = timer_create(CLOCK_MONOTONIC, &expiry, &tracer->timer) == 0;
    bool is_attached =
        has_timer && (!tracer->init || ptrace(PTRACE_SEIZE, tracer->init, NULL, (long)OPTIONS) == 0);
    if (!has_timer)
        tracer->timer_error = errno;
    else if (!is_attached)
        tracer->attach_error = errno;
    sem_post(&tracer->attached);
    if (is_attached)
        serve(tracer);
    if (has_timer)
        timer_delete(tracer->timer);
    return NULL;
}

static void note_trapped(struct tracer *tracer, const char *name)
{
    int number = seccomp_syscall_resolve_name(name);
    if (number >= 0 && number < SYSCALL_NUMBERS)
        tracer->trapped[number] = true;
}

/*
 * Listing a call that the filter does not trap is harmless: deferral_check finds that it blocks. Calls that
 * are refused only for some arguments are left out. With signals blocked, a background job's ioctl would get
 * past SIGTTOU, and clone's child would inherit the signal mask.
 */
static void list_trapped(struct tracer *tracer, const struct syscall_policy *policy)
{
    AUTO_ARENA struct arena arena = {0};
    char *rest = arena_copy(&arena, syscalls_refused);
    for (const char *name; (name = strsep(&rest, " "));)
        note_trapped(tracer, name);
    for (const struct watched_call *call = syscalls_watched; call->name; call++)
        note_trapped(tracer, call->name);
    for (size_t i = 0; i < policy->deny.count; i++)
        note_trapped(tracer, policy->deny.items[i].text);
    note_trapped(tracer, "getrandom"); /* under a seed */
}

static void destroy(struct tracer *tracer)
{
    thread_join(&tracer->thread);
    while (tracer->threads)
        remove_thread(tracer, tracer->threads->tid);
    for (struct debugger_request *debugger; (debugger = tracer->debuggers); free(debugger))
        tracer->debuggers = debugger->next;
    free(tracer);
}

int tracer_start(struct tracer **out, pid_t init, const struct syscall_policy *policy, struct error *err)
{
    struct tracer *tracer = memory_alloc(sizeof *tracer);
    *tracer = (struct tracer){.init = init, .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&tracer->attached, 0, 0);
    sem_init(&tracer->holds.answered, 0, 0);
    list_trapped(tracer, policy);
    int status = thread_start(&tracer->thread, trace, tracer, err);
    if (status == 0)
        TEMP_FAILURE_RETRY(sem_wait(&tracer->attached));
    if (tracer->timer_error)
        status = error_set(err, tracer->timer_error, "create the tracer's timer");
    if (status < 0 || tracer->attach_error)
        destroy(tracer);
    else
        *out = tracer;
    return status;
}

void tracer_adopt(struct tracer *tracer, int pidfd, int gate)
{
    struct adoption *adoption = memory_alloc(sizeof *adoption);
    pthread_mutex_lock(&tracer->lock);
    *adoption = (struct adoption){tracer->adoptions, pidfd, gate};
    tracer->adoptions = adoption;
    unlock_and_wake(tracer);
}

bool tracer_hold(struct tracer *tracer, pid_t tid, tracer_hold_hook *hook, void *owner)
{
    pthread_mutex_lock(&tracer->lock);
    tracer->holds.tid = tid;
    tracer->holds.hook = hook;
    tracer->holds.owner = owner;
    unlock_and_wake(tracer);
    TEMP_FAILURE_RETRY(sem_wait(&tracer->holds.answered));
    return tracer->holds.is_traced;
}

static struct traced *find_held(struct tracer *tracer, uint64_t hold)
{
    struct traced *thread = tracer->threads;
    while (thread && (thread->hold.phase != HOLD_KEPT || thread->hold.number != hold))
        thread = thread->next;
    return thread;
}

bool tracer_is_holding(struct tracer *tracer, uint64_t hold)
{
    pthread_mutex_lock(&tracer->lock);
    bool is_holding = find_held(tracer, hold) != NULL;
    pthread_mutex_unlock(&tracer->lock);
    return is_holding;
}

void tracer_release(struct tracer *tracer, uint64_t hold)
{
    pthread_mutex_lock(&tracer->lock);
    struct traced *thread = find_held(tracer, hold);
    if (thread)
        thread->hold.phase = HOLD_RELEASED;
    tracer->holds.has_released = true;
    unlock_and_wake(tracer);
}

struct notify_reply tracer_handle(void *owner, const struct trapped_call *trapped)
{
    struct tracer *tracer = owner;
    enum call_kind kind = trapped->call->kind;
    if (kind != CALL_DEBUG && kind != CALL_WAIT)
        return notify_not_mine;
    pthread_mutex_lock(&tracer->lock);
    if (kind == CALL_DEBUG) {
        struct debugger_request *debugger = memory_alloc(sizeof *debugger);
        *debugger = (struct debugger_request){
            .next = tracer->debuggers, .listener = trapped->listener, .request = *trapped->request};
        tracer->debuggers = debugger;
        set_timer(tracer, clock_now_us());
    } else {
        struct traced *thread = *find(tracer, trapped->tid);
        if (thread && !thread->resumption.active)
            thread->wait_began_us = clock_now_us();
    }
    pthread_mutex_unlock(&tracer->lock);
    return kind == CALL_DEBUG ? notify_no_reply : notify_continue;
}

void tracer_mark_reads(struct tracer *tracer)
{
    uint64_t deadline = clock_now_us() + STOP_TIMEOUT_US;
    for (bool has_begun = false; !has_begun && clock_now_us() < deadline;) {
        pthread_mutex_lock(&tracer->lock);
        tracer->is_marking_wanted = true;
        has_begun = tracer->is_marking;
        if (!has_begun)
            set_timer(tracer, clock_now_us());
        pthread_mutex_unlock(&tracer->lock);
        if (!has_begun)
            usleep(CHECK_US);
    }
}

static bool all_stopped(struct tracer *tracer)
{
    bool stopped = true;
    pthread_mutex_lock(&tracer->lock);
    for (const struct traced *thread = tracer->threads; thread; thread = thread->next)
        stopped &= thread->group_stopped;
    pthread_mutex_unlock(&tracer->lock);
    return stopped;
}

void tracer_await_stop(struct tracer *tracer)
{
    uint64_t deadline = clock_now_us() + STOP_TIMEOUT_US;
    while (tracer && !all_stopped(tracer) && clock_now_us() < deadline)
        usleep(CHECK_US);
}

void tracer_stop(struct tracer **tracer)
{
    if (!*tracer)
        return;
    pthread_mutex_lock(&(*tracer)->lock);
    (*tracer)->stopping = true;
    set_timer(*tracer, clock_now_us());
    pthread_mutex_unlock(&(*tracer)->lock);
    destroy(*tracer);
    *tracer = NULL;
}
