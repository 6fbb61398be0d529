/* One process's work on a run and its children, from taking ownership until they have all stopped. */
#pragma once

#include "lib/db/record_key.h"
#include "programs/flow/ledger_run.h"
#include "programs/flow/service_link.h"

#define AUTO_SESSION __attribute__((cleanup(session_close)))

/* How a run stopped. */
struct run_outcome {
    const char *state; /* as in a `stop` record; NULL while it goes on */
    int status;
    bool is_program_exit; /* the program exited by itself, having requested every recorded step */
    struct error reason;  /* its message may be "" */
};

struct flow_session {
    struct arena arena;
    struct ledger ledger;
    struct record_key key; /* the ledger's; zeros in a replay that has found none */
    struct run_dir run_dir;
    struct service_link service;
    struct event_base *base;
    PRINTF(1) void (*print)(const char *format, ...);
    bool replaying; /* nothing is executed, and nothing recorded */
    uint64_t divergence_timeout_ms, longest_sleep_ms;
    json_t *budgets;           /* as in a `start` record; the run's own fill in what is absent */
    struct ledger_usage usage; /* of the run and all its descendants */
    struct run_outcome outcome;
    char head[LEDGER_HASH_SIZE]; /* of the latest record that it wrote */
};

/* Becomes the owner of the run ID, which need not exist yet. The ledger is open already. */
int session_lock_run(struct flow_session *session, const char *id, struct error *err);
/* Runs the program until it stops, and sets `outcome`. */
int session_run(struct flow_session *session, const char *id, struct error *err);
/* Fails, with the reason, if a budget leaves no room for another step. */
int session_check_budgets(const struct flow_session *session, struct error *err);
void session_close(struct flow_session *session);
