/* What the gateway keeps for each call that has connections. Outside a session there is one account. */
#pragma once

#include <sys/queue.h>

#include "sandbox/gateway/failures.h"

struct network_account {
    LIST_ENTRY(network_account) link;
    struct reporter reporter;
    struct failures failures;
    size_t users;
    bool has_returned;  /* the call's command has ended, so its failures are reported as they come */
    uint64_t asked_us;  /* since when the supervisor waits for REPORT_SETTLED, or 0 */
    uint64_t cutoff_us; /* it waits for no connection that began later; 0 while some may be unread */
    bool is_owing;      /* this sweep has found such a connection, with bytes to deliver */
};

/* Set the first two fields; zero the rest. */
struct network_accounts {
    int control;
    bool of_session;
    LIST_HEAD(, network_account) all;
};

/* CALL's account, which lasts until account_release. */
struct network_account *accounts_use(struct network_accounts *accounts, uint32_t call);
void account_release(struct network_account *account);
/* GATEWAY_SETTLE. */
void accounts_settle(struct network_accounts *accounts, uint32_t call);
/* The time of the latest such command that is still unanswered, or 0. */
uint64_t accounts_settling_since(const struct network_accounts *accounts);
/* Before a sweep. HAS_INPUT: the jail has sent packets that are still unread. */
void accounts_begin_sweep(struct network_accounts *accounts, bool has_input);
/* In a sweep: the tool has closed a connection that began at STARTED_US, and is not over. */
void account_note_owing(struct network_account *account, uint64_t started_us);
/* After a sweep: answers for the calls that owe nothing. */
void accounts_end_sweep(struct network_accounts *accounts);
/* Reports the traffic, and the failures of the calls that have returned, or with ALL of every call. */
void accounts_report(struct network_accounts *accounts, bool all);
