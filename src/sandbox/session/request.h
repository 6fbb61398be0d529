/* A client's request to a session, and its form on the socket. */
#pragma once

#include "lib/policy/policy.h"
#include "sandbox/init/protocol.h"
#include "sandbox/session/protocol.h"

/* A limit that the call leaves as the session has it. */
#define SESSION_LIMIT_SAME (UNLIMITED - 1)

/* Whatever is copied as it is. */
struct session_options {
    enum session_request_kind kind;
    struct limits limits;          /* asked for by name: one above the session's is refused */
    struct limits policy_limits;   /* of the call's `policy`: the lower of each and the session's holds */
    struct jail_terminal terminal; /* with `has_terminal` */
    bool has_terminal; /* it is the tool's stdin and stdout, and its stderr unless `splits_stderr` */
    bool splits_stderr;
    bool joins_stderr;
    bool captures; /* the result has the output's text, and not only its size */
    bool follows;  /* see protocol.h */
    bool may_fail; /* it changes nothing, so its failure does not keep a staged change from its commit */
    bool answers;  /* the client answers questions; otherwise they are denied at once */
    bool is_caller_trusted; /* `caller_env` is the owner's, and not that of a service's client */
    enum {
        SESSION_NOT_APPROVED,
        SESSION_APPROVED_BY_FLAG,
        SESSION_APPROVED_BY_TERMINAL,
        SESSION_APPROVED_BY_SOCKET,
    } approval;
    int harmless_exit_from; /* or 0: an exit code of this or more counts as with `may_fail` */
    mode_t umask;
    rlim_t soft_open_files;   /* the caller's, or 0 for that of the session's start */
    uid_t uid;                /* who approves, publishes or allows */
    uint16_t port, host_port; /* to publish; a `host_port` of 0 is any that is free */
};

struct session_request {
    struct session_options options;
    const char *id;          /* the call's */
    const char *policy;      /* or NULL: from session_policy_text, for a policy that must be the session's */
    const char *workdir;     /* or NULL: absolute, and must be the session's */
    const char *cwd;         /* or NULL for the workdir: absolute, as the jail sees it */
    const char *rule;        /* to allow, as in `network.allow` */
    const char *restart;     /* or NULL: the message of the notice `session_restarted` */
    struct string_list argv; /* once received, these four have a last NULL that `count` leaves out */
    struct string_list env;  /* NAME=VALUE, for this call alone */
    struct string_list caller_env; /* the caller's own variables; with none, those of the session's start */
    struct string_list own_files;  /* absolute: the call's records, which no tool may write */
    /*
     * Each may be -1. The first is a pipe or a file in memory that is made for the tool, which gets that very
     * descriptor, unless it has a terminal; without it the input is /dev/null. The other two are pipes, to
     * which the supervisor copies the output. It makes them non-blocking.
     */
    int streams[3];
    int late_log; /* or -1: a regular file, for the call's events after its result */
};

/* A request of KIND with nothing set: no descriptor, and every limit SESSION_LIMIT_SAME. */
struct session_request session_request_of(enum session_request_kind kind);
/* All of POLICY that a later call may not change. */
const char *session_policy_text(struct arena *arena, const struct policy *policy);
/* The descriptors stay the caller's. Fails with EPIPE if the session has ended, and then nothing was run. */
int session_request_send(int connection, const struct session_request *request, struct error *err);
/* CONNECTION is non-blocking: fails with EAGAIN until the request comes. OUT needs session_request_close. */
int session_request_receive(struct session_request *out, int connection, struct arena *arena,
                            struct error *err);
void session_request_close(struct session_request *request);
/* Never blocks. */
void session_control_send(int connection, const struct session_control *control);
