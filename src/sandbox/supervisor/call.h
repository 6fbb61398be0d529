/* One call in one fresh jail, from start to result. */
#pragma once

#include "lib/result/result.h"
#include "sandbox/plan/caller.h"
#include "sandbox/supervisor/decision.h"
#include "sandbox/supervisor/events.h"
#include "sandbox/supervisor/prepared_jail.h"
#include "sandbox/supervisor/pump.h"

struct call_request {
    const struct policy *policy;
    const struct caller *caller;
    char *const *argv;
    const char *workdir, *cwd, *cgroup_dir; /* as the caller gave them, or NULL */
    const char *record, *replay;            /* likewise */
    struct string_list own_files;           /* absolute; never writable from the jail */
    struct string_list secret_files;        /* absolute; hidden like those of the policy's own secrets */
    struct string_list hidden;              /* this and the next two: as in struct plan_request */
    const char *root;
    char *const *client_environment;
    const struct message_source *message_source; /* or NULL; with `pass_through` */
    bool pass_through;                           /* the tool's output goes to ours */
    bool capture;                                /* and into the result */
    bool join_stderr;                            /* the tool's stderr is its stdout */
    struct decision approval;                    /* a yes that was given beforehand, if it has `allow` */
    bool is_session;                             /* the jail is to take many commands */
    bool outlives_starter;                       /* the session does */
    bool may_prompt;                             /* questions go to the caller's terminal */
    bool defer_commit;   /* leave a change pending that is due, and set the result's `commit_due` */
    bool relays_answers; /* or else each question gets a struct relayed_answer, from the events' descriptor */
    struct prepared_jail
        *prepared; /* PREPARED_JAIL_NONE or a prepared one, which the caller destroys afterwards; or NULL */
    struct events *events; /* gets all but the `result` event */
};

/*
 * Fills RESULT, which result_init has made. The process must have one thread and descriptors 0 to 2 open.
 * The call handles signals while it runs. After a staged call the process is in a user namespace of its own.
 */
void call_run(struct result *result, const struct call_request *request);
/* ARGV as a line for a POSIX shell. */
const char *call_command_line(struct arena *arena, char *const *argv);
