/*
 * Signals, kills and lists the processes of a session's calls.
 *
 * A call is dead when its seccomp listener hangs up. Until then its processes are killed as they are found.
 * If they fork faster than that, the whole jail is stopped for a moment. If even that fails, the session
 * ends.
 */
#include <linux/sockios.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "sandbox/limits/command_lines.h"
#include "sandbox/limits/marker.h"
#include "sandbox/session/session.h"

enum {
    SECOND_US = 1000 * 1000,
    SNAPSHOT_PERIOD_US = 20 * 1000,
    FREEZE_PERIOD_US = SECOND_US / 2,
    INIT_POLL_US = 200,
    FORK_US = 5 * 1000,                /* for a fork that was under way to finish */
    UNSEEN_TIMEOUT_US = 3 * SECOND_US, /* for a call of which no process can be found */
    DYING_TIMEOUT_US = 15 * SECOND_US, /* for one whose processes have been killed, and are still there */
};

static int proc_of(const struct session *session)
{
    return session->sandbox.jail->handles[JAIL_PROC];
}

static void send_to_call(struct session_call *call, int signal)
{
    struct session *session = call->session;
    accounts_signal(&session->limiter.accounts, &call->limited.account, proc_of(session), signal);
}

void session_processes_signal(struct session_call *call, int signal)
{
    struct session *session = call->session;
    if (signal == SIGSTOP || signal == SIGCONT)
        call->limited.is_paused = signal == SIGSTOP;
    /* Every call is getting it, and there may be a thousand. */
    if (session->phase == SESSION_TERMINATING && signal == SIGTERM) {
        if (!session->has_terminated_all)
            jail_send(session->sandbox.jail, JAIL_SIGNAL_ALL, SIGTERM);
        session->has_terminated_all = true;
    } else if (call->limited.is_open) {
        session_limiter_refresh(&session->limiter);
        send_to_call(call, signal);
    }
}

/* Init's kill(-1) is atomic, so no fork escapes it. When init has read a second request, it has done the
 * first. */
static bool signal_jail(const struct session *session, int signal)
{
    const struct jail *jail = session->sandbox.jail;
    uint64_t deadline_us = clock_now_us() + FREEZE_PERIOD_US;
    jail_send(jail, JAIL_SIGNAL_ALL, signal);
    jail_send(jail, JAIL_SIGNAL_ALL, 0);
    int unread = 1;
    while (ioctl(jail->control, SIOCOUTQ, &unread) == 0 && unread && clock_now_us() < deadline_us)
        usleep(INIT_POLL_US);
    return !unread;
}

/* What the last snapshot has of a call that is being killed. */
struct remains {
    bool has_old, has_new; /* live processes, from before the first SIGKILL and from after */
    bool has_zombie, has_stray;
    bool has_unknown_exit; /* a process that is exiting, and may be its own */
};

static struct remains find_remains(const struct session_call *call)
{
    const struct accounts *accounts = &call->session->limiter.accounts;
    struct remains remains = {0};
    for (size_t i = 0; i < accounts->count; i++) {
        const struct member *member = &accounts->members[i];
        const struct process *process = &member->process;
        if (member->account != &call->limited.account) {
            remains.has_stray |= accounts_may_own(&call->limited.account, member);
            remains.has_unknown_exit |= !member->account && process->is_exiting;
        } else if (process->is_exiting && process->state == 'Z') {
            remains.has_zombie = true;
        } else if (process->start_time <= call->killing.began_ticks) {
            remains.has_old = true;
        } else {
            remains.has_new = true;
        }
    }
    return remains;
}

/* Apart from strays. Any of these keeps its listener from hanging up. */
static bool has_any(struct remains remains)
{
    return remains.has_old || remains.has_new || remains.has_zombie || remains.has_unknown_exit;
}

/* A process that forks and exits in a loop can escape a snapshot, but what it leaves behind does not. */
bool session_processes_remain(struct session_call *call)
{
    struct session *session = call->session;
    if (marker_signal_all(proc_of(session), call->marker_inode, 0) > 0 ||
        session_limiter_refresh(&session->limiter) < 0)
        return true;
    struct remains remains = find_remains(call);
    return has_any(remains) || remains.has_stray;
}

static bool is_proven_alive(const struct session_call *call)
{
    return call->hangup.fd >= 0 && poll(&(struct pollfd){.fd = call->hangup.fd}, 1, 0) == 0;
}

/* The other calls can notice this, as they do a throttle. */
static void kill_while_frozen(struct session_call *call)
{
    struct session *session = call->session;
    bool is_frozen = signal_jail(session, SIGSTOP);
    usleep(FORK_US);
    /* Only now does a snapshot have every process. */
    if (is_frozen && session_limiter_refresh(&session->limiter) == 0) {
        struct remains remains = find_remains(call);
        call->killing.is_done =
            remains.has_zombie && !remains.has_old && !remains.has_new && !remains.has_stray;
        if (!has_any(remains) && is_proven_alive(call))
            accounts_adopt_strays(&session->limiter.accounts, &call->limited.account);
    }
    send_to_call(call, SIGKILL);
    signal_jail(session, SIGCONT);
    struct session_call *other;
    TAILQ_FOREACH (other, &session->calls, link)
        if (other->limited.is_open && other->limited.is_paused)
            send_to_call(other, SIGSTOP);
}

static void escalate(struct session_call *call, uint64_t now)
{
    struct session_killing *killing = &call->killing;
    struct remains remains = find_remains(call);
    if (now - killing->began_us > (has_any(remains) ? DYING_TIMEOUT_US : UNSEEN_TIMEOUT_US)) {
        session_end(call->session, OUTCOME_SETUP_FAILED,
                    "because the processes of the call %s could not be ended in any other way",
                    call->result.id);
    } else if (now >= killing->freeze_us && (remains.has_new || !remains.has_old)) {
        kill_while_frozen(call);
        killing->freeze_us = clock_now_us() + FREEZE_PERIOD_US;
    }
}

void session_processes_kill(struct session_call *call)
{
    struct session *session = call->session;
    struct session_killing *killing = &call->killing;
    uint64_t now = clock_now_us();
    if (!killing->began_us)
        *killing = (struct session_killing){
            .began_us = now, .began_ticks = proc_snapshot_now(), .freeze_us = now + FREEZE_PERIOD_US};
    /* Init kills what is left of a session that is ending. */
    if (session->phase != SESSION_SERVING || now < killing->snapshot_us) {
        if (session->phase != SESSION_FINISHING)
            marker_signal_all(proc_of(session), call->marker_inode, SIGKILL);
        return;
    }
    /* The snapshot comes first, since a process that shows no marker is known by its parent. */
    session_limiter_refresh(&session->limiter);
    send_to_call(call, SIGKILL);
    escalate(call, now);
    killing->snapshot_us = clock_now_us() + SNAPSHOT_PERIOD_US;
}

size_t session_processes_look(struct session *session)
{
    const struct accounts *accounts = &session->limiter.accounts;
    size_t count = 0;
    if (accounts->first)
        session_limiter_refresh(&session->limiter);
    for (size_t i = 0; i < accounts->count; i++)
        count += !accounts->members[i].process.is_exiting;
    return count;
}

size_t session_processes_count(const struct session_call *call)
{
    const struct accounts *accounts = &call->session->limiter.accounts;
    size_t count = 0;
    for (size_t i = 0; i < accounts->count; i++)
        count += accounts->members[i].account == &call->limited.account &&
                 !accounts->members[i].process.is_exiting;
    return count;
}

/* Under the tracer a stopped process shows as 't'. One whose main thread has exited shows as 'Z'. */
static char shown_state(const struct process *process)
{
    if (process->state == 'Z' && !process->is_exiting)
        return 'S';
    if (process->state == 't')
        return 'T';
    return process->state;
}

static json_t *describe(const struct member *member, const char *command)
{
    const struct process *process = &member->process;
    const struct session_call *call = NULL;
    if (member->account)
        call = ((const struct limited_call *)member->account)->owner;
    uint64_t resident = process->anonymous + process->shared_memory + process->mapped_files;
    return json_pack("{si ss? ss sI sI so}", "pid", process->pid, "call", call ? call->result.id : NULL,
                     "state", (char[]){shown_state(process), '\0'}, "cpu_ms",
                     (json_int_t)(process->own_cpu_us / 1000), "memory_bytes", (json_int_t)resident,
                     "command", text_json(command));
}

json_t *session_processes_list(struct session *session)
{
    const struct session_limiter *limiter = &session->limiter;
    json_t *list = json_array();
    if (!session_processes_look(session))
        return list;
    AUTO_ARENA struct arena arena = {0};
    struct proc_snapshot all = {0};
    for (size_t i = 0; i < limiter->accounts.count; i++)
        LIST_ADD(&arena, &all.processes, limiter->accounts.members[i].process);
    struct string_list commands = command_lines_read(&arena, proc_of(session), &all, &session->stuck_reader);
    for (size_t i = 0; i < commands.count; i++) {
        const struct member *member = &limiter->accounts.members[i];
        /* The kernel may still be freeing the memory of a call that has ended. */
        if (member->account || !member->process.is_exiting)
            json_array_append_new(list, describe(member, commands.items[i]));
    }
    return list;
}
