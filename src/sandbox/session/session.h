/* The state of a session's supervisor, and what the files of this folder share. All is the main thread's. */
#pragma once

#include <sys/queue.h>

#include "sandbox/limits/session_limiter.h"
#include "sandbox/session/host.h"
#include "sandbox/session/network.h"
#include "sandbox/session/registry.h"
#include "sandbox/session/relay.h"
#include "sandbox/session/request.h"
#include "sandbox/session/start.h"
#include "sandbox/supervisor/supervisor.h"

/* One client. It is freed after the loop's turn, once it is closed. */
struct session_connection {
    TAILQ_ENTRY(session_connection) link;
    struct session *session;
    struct watch watch; /* its `fd` is -1 once it is closed */
    bool has_request, awaits_end;
    bool is_answered;          /* it is closed when `outbox` has been sent */
    struct session_call *call; /* or NULL */
    struct buffer outbox;      /* under the session's `outbox_lock`, as is the next */
    size_t sent;
};

enum session_call_phase {
    SESSION_CALL_QUEUED,   /* for the launcher, which starts one command at a time */
    SESSION_CALL_STARTING, /* it is the session's `starting` */
    SESSION_CALL_RUNNING,
    SESSION_CALL_EXITED,   /* its command has; the result is not sent yet */
    SESSION_CALL_RETURNED, /* it lingers while it has a process */
    SESSION_CALL_GONE,     /* it is freed after the loop's turn */
};

/* How far session_processes_kill has come with a call. */
struct session_killing {
    uint64_t began_us, began_ticks;
    uint64_t snapshot_us, freeze_us; /* when the next of each is due */
    /* Only zombies are left, which another call's debugger holds. On Linux 6.1 they keep the listener open.
     */
    bool is_done;
};

struct session_call {
    TAILQ_ENTRY(session_call) link;
    struct session *session;
    struct session_connection *connection; /* or NULL; set under the session's `outbox_lock` */
    struct arena arena;
    struct session_request request;
    struct limits limits; /* the session's, narrowed */
    struct call_plan plan;
    struct string_list environment; /* in that */
    enum session_call_phase phase;
    struct events events;
    struct result result;
    struct result late; /* the output, violations and notices that came after `result` was sent */
    struct result *log; /* one of those two; set under the session's `monitor_lock` */

    pid_t tool;         /* as the jail counts */
    int marker;         /* JAIL_MARKER, or -1. While it is open, no other namespace has its inode */
    ino_t marker_inode; /* as in /proc/PID/ns/uts */
    int terminal;       /* the master, or -1 */
    bool has_processes;
    struct limited_call limited;
    struct session_killing killing;
    struct observer observer;
    struct session_call_network network;
    struct watch hangup; /* the observer's listener, which hangs up when the last process has been reaped */
    struct session_relay input, output[OUTPUT_STREAMS];
    struct rusage reaped; /* by the command, with the children that it waited for */

    struct watch timer;
    uint64_t started_us, exited_us, tick_us;
    uint64_t kill_us;    /* or 0: from then on, whatever is left of it is killed */
    uint64_t abandon_us; /* or 0: from then on, the result does not wait for a slow reader */
    int early_signal;    /* or 0: one that came before the command had started */
    bool has_outcome, is_drained, has_exited; /* the last: init has reported how its command ended */
    atomic_bool ended_by_violation, has_lost_events;
};

/* See spare.c. */
struct session_spare {
    pid_t tool; /* 0 unless it is there, and then it has `handles` */
    int handles[JAIL_HANDLES];
    struct receiver *receiver; /* or NULL: for its listener */
    bool is_requested, has_terminal;
    bool is_outdated;   /* the one that is requested will not be wanted */
    struct watch timer; /* to make it, or to discard it */
};

enum session_phase {
    SESSION_SERVING,
    SESSION_TERMINATING, /* its processes have had SIGTERM */
    SESSION_FINISHING,   /* init is killing them */
    SESSION_DEAD,        /* init is gone */
    SESSION_CONCLUDED,   /* only answers are left to send */
};

struct session {
    const struct session_config *config;
    struct session_claim *claim;
    json_t *record;
    enum session_phase phase;
    struct error reason; /* why it ends; the message completes "the session ended ..." */
    bool is_built, was_stopped;
    char name[SESSION_NAME_MAX + 1]; /* without SESSION_OF_SERVICE */
    char policy_sha256[POLICY_SHA256_SIZE];

    struct call_request request;
    struct events events; /* the session's own */
    struct sandbox sandbox;
    struct filter_programs filter;
    struct session_spare spare;
    struct session_host host;
    struct session_limiter limiter;
    bool has_terminated_all; /* init has been asked to send the SIGTERM of the session's end */
    pid_t stuck_reader;      /* see command_lines_read */
    /* All of the calls as one command: the loop, the tracer, the observers' clients, and the last result. */
    struct supervisor whole;
    struct sandbox_command command;
    struct result result;

    pthread_mutex_t monitor_lock; /* an observer holds it for each notification */
    struct notices notices;       /* forwards the clients' notices to the call whose observer has that lock */
    pthread_mutex_t outbox_lock;

    TAILQ_HEAD(, session_connection) connections;
    TAILQ_HEAD(session_calls, session_call) calls; /* the oldest first */
    struct session_call *starting;                 /* or NULL */
    size_t call_count;                             /* in that list */
    uint64_t calls_started, last_active_us, trimmed_us;
    json_t *late_records, *own_events; /* for SESSION_LOGS */
    size_t late_bytes, late_dropped;
    struct watch accepting, launched, wake, timer;
};

/* session.c. Begins the end, unless that has begun. Running calls get OUTCOME. FORMAT gives the `reason`. */
PRINTF(3) void session_end(struct session *session, enum outcome outcome, const char *format, ...);
/* Has the loop take a turn. From any thread. */
void session_wake(const struct session *session);
/* Takes `monitor_lock`, unless an observer keeps it for long, which must not hold the limits up. */
bool session_try_lock(struct session *session);
/* Logs an event of the session's own, and keeps it for SESSION_LOGS. Frees FIELDS. */
bool session_log_event(struct session *session, const char *type, json_t *fields);
/* The newest call that has not returned, or else the newest that has a process; or NULL. */
struct session_call *session_latest_call(const struct session *session);

/* connection.c */
void session_connections_accept(void *session);
/* Queues MESSAGE, and frees it. False if the client is too far behind. Hold `outbox_lock`. */
bool session_connection_queue(struct session_connection *connection, json_t *message);
/* Sends the last message, and frees it. */
void session_connection_answer(struct session_connection *connection, json_t *message);
void session_connection_refuse(struct session_connection *connection, const struct error *err);
/* After the loop's turn. */
void session_connections_update(struct session *session);

/* admit.c. Sets the call's `limits`, or its outcome if it may not run. */
bool session_admit(struct session_call *call);

/* call.c. Takes REQUEST and ARENA. */
void session_call_create(struct session_connection *connection, const struct session_request *request,
                         struct arena *arena);
/* Logs FINDING. Returns false if that ends the call. From the call's observer, or the main thread. */
bool session_call_found(void *call, const struct finding *finding);
/* The same threads. Frees FIELDS. A call whose events cannot be kept does not go on. */
void session_call_emit(struct session_call *call, const char *type, json_t *fields);
/* Ends all of its processes: with SIGNAL and a second's grace, or with SIGKILL. The first OUTCOME counts. */
void session_call_end(struct session_call *call, enum outcome outcome, int signal);
/* The same for a failure of tooljail's own. */
void session_call_fail(struct session_call *call, const struct error *err);
/* Logs that the limit KEY, a literal, was reached. If FATAL, ends the call. */
void session_call_limit(struct session_call *call, const char *key, bool fatal);
void session_call_control(struct session_call *call, const struct session_control *control);
/* Its client has gone. */
void session_call_disconnect(struct session_call *call);
bool session_call_has_returned(const struct session_call *call);
void session_call_destroy(struct session_call *call);

/* launch.c. Readies the jail for the call, which is the oldest that is queued, and makes it `starting`. */
void session_launch(struct session_call *call);
/* Gives the call that is `starting` a process, or asks for one. */
void session_launch_continue(struct session_call *call);
/* Takes the launcher's next report. */
void session_on_launched(void *session);

/* spare.c. Once the jail is built. */
void session_spare_start(struct session *session);
/* Makes one ahead, unless a call comes first. */
void session_spare_request_soon(struct session *session);
/* Asks for one, unless there is one or one is coming. TERMINAL may be NULL. */
int session_spare_request(struct session *session, const struct jail_terminal *terminal, struct error *err);
/* At INIT_STARTED. Takes the HANDLES. */
void session_spare_receive(struct session *session, pid_t tool, int handles[JAIL_HANDLES]);
/* Also one that is still coming. */
void session_spare_discard(struct session *session);

/* progress.c. After the loop's turn: takes each call as far as it can go. */
void session_calls_advance(struct session *session);

/* queries.c. The answers to SESSION_DESCRIBE and SESSION_LOGS. */
json_t *session_describe(struct session *session);
json_t *session_logs(struct session *session);
/* The call is gone: keeps what came after its result, within a bound. */
void session_keep_late(struct session_call *call);

/* processes.c. Sends SIGNAL to each of the call's processes. */
void session_processes_signal(struct session_call *call, int signal);
/* For a call with no listener to tell: whether it may have a process left. */
bool session_processes_remain(struct session_call *call);
/* Called from `kill_us` on, every few milliseconds, for as long as the call has a process. */
void session_processes_kill(struct session_call *call);
/* Takes a snapshot, and returns how many processes in it have not exited. */
size_t session_processes_look(struct session *session);
/* How many of those are the call's. */
size_t session_processes_count(const struct session_call *call);
/* The `processes` of SESSION_PROCESSES. */
json_t *session_processes_list(struct session *session);

/* limits.c. Once the jail is built. */
void session_limits_start(struct session *session);
/* The call's command is about to be launched. Fails if it may not be. */
int session_limits_admit_call(struct session_call *call, struct error *err);
/* It has started. */
void session_limits_begin_call(struct session_call *call);
/* After the loop's turn: notes the exit of its command, and that of its last process. */
void session_limits_follow_call(struct session_call *call);
/* So far. */
struct usage session_limits_usage(struct session_call *call);
/* It is about to be freed, whether or not it began. */
void session_limits_forget_call(struct session_call *call);

/* network.c. Once the jail is built. */
void session_network_start(struct session *session);
/* The call's command has started. Returns the `mark` for its observer. */
struct call_mark *session_network_begin_call(struct session_call *call);
/* Its command has exited. Returns false while its result should wait; it is then asked again soon. */
bool session_network_return_call(struct session_call *call);
/* Its last process has gone. Returns false while the gateway may have more to report of it. */
bool session_network_leave_call(struct session_call *call);
void session_network_forget_call(struct session_call *call);
void session_network_answer(struct session_call *call, const struct session_control *control);

/* grants.c. SESSION_PUBLISH and SESSION_ALLOW. Each returns the answer, or NULL. */
json_t *session_network_publish(struct session *session, const struct session_request *request,
                                struct error *err);
json_t *session_network_allow(struct session *session, const struct session_request *request,
                              struct error *err);

/* host.c. Once the jail is built. */
void session_host_start(struct session *session);
/* With `monitor_lock`, before each command: brings the jail up to date, and sets its variables. */
int session_host_before_call(struct session_call *call, struct string_list *environment, struct error *err);
/* With `monitor_lock`, before the outcome is set. */
int session_host_after_call(struct session_call *call, struct error *err);
/* The same, once it is set. */
void session_host_explain(struct session_call *call);
/* The last call has gone, so the jail has no process. */
void session_host_idle(struct session *session);
/* The jail is dead, and what it has left is about to be dealt with. */
void session_host_end(struct session *session);
