/*
 * A jail's life, apart from a command's: create, exec, destroy. What lasts as long as the jail is here, and
 * what belongs to one command is in struct supervisor.
 */
#pragma once

#include "sandbox/monitor/tripwire.h"
#include "sandbox/review/planted.h"
#include "sandbox/review/review.h"
#include "sandbox/supervisor/call.h"
#include "sandbox/supervisor/egress.h"
#include "sandbox/supervisor/secret_traces.h"
#include "sandbox/supervisor/staging.h"

struct sandbox {
    const struct call_request *request;
    struct prepared_jail *prepared; /* the request's, or the next field */
    struct prepared_jail own_prepared;
    struct jail *jail; /* in that */
    struct plan plan;
    struct network_plan network;
    int *sockets; /* of the network; open once a command has started */
    struct egress *egress;
    struct secret_traces secrets; /* only in a session */
    struct classifier classifier;
    bool may_have_tripwire;    /* as far as the policy and the host go */
    struct tripwire *tripwire; /* or NULL */
    struct staging staging;
    struct review *review; /* or NULL */
    struct planted planted;
};

struct sandbox_command {
    char *const *argv;
    bool pass_through, capture, join_stderr; /* these and the next: as in struct call_request */
    const struct message_source *message_source;
    uint64_t started_us;              /* its wall time counts from here */
    struct interruption interruption; /* of its start; the deadline is the wall time's */
};

/*
 * Plans the jail of REQUEST, whose argv only chooses notices and labels changes, and has init start building
 * it. INTERRUPTION ends the planning. RESULT has the id for a staged change, and gets a failure.
 * OUT must not move, and needs sandbox_destroy whether or not this succeeds.
 */
int sandbox_create(struct sandbox *out, const struct call_request *request,
                   const struct interruption *interruption, struct result *result);
/*
 * Runs COMMAND and fills RESULT, also with a failure to build the jail. The command's end is the end of every
 * process in the jail, and commits, holds or discards its changes, so there can be only one.
 */
void sandbox_exec(struct sandbox *sandbox, const struct sandbox_command *command, struct result *result);
void sandbox_destroy(struct sandbox *sandbox);

/* What a command needs trapped. NEEDS_READS: it has a reason of its own to have those trapped. */
struct filter_request sandbox_filter(const struct sandbox *sandbox, bool needs_reads);
/* Set-up has failed with RESULT's error. If INTERRUPTION caused that, it is the outcome. Takes the signal. */
void sandbox_note_interruption(struct result *result, const struct interruption *interruption);
