/* What the gateway keeps for each call that has connections, and when a call's result may be sent. */
#include "sandbox/gateway/accounts.h"

#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"

enum {
    INPUT_WAIT_US = 1000000 /* other calls may keep the queues from ever being empty */
};

static struct network_account *find(const struct network_accounts *accounts, uint32_t call)
{
    for (struct network_account *each = LIST_FIRST(&accounts->all); each; each = LIST_NEXT(each, link))
        if (each->reporter.call == call)
            return each;
    return NULL;
}

static struct network_account *create(struct network_accounts *accounts, uint32_t call)
{
    struct network_account *account = memory_alloc(sizeof *account);
    account->reporter = (struct reporter){.fd = accounts->control, .call = call};
    LIST_INSERT_HEAD(&accounts->all, account, link);
    return account;
}

struct network_account *accounts_use(struct network_accounts *accounts, uint32_t call)
{
    struct network_account *account = find(accounts, call);
    if (!account) {
        account = create(accounts, call);
        /* Only the supervisor knows whether this is a process that has outlived its call. */
        if (accounts->of_session)
            reporter_send(&account->reporter, &(struct gateway_report){.kind = REPORT_OPENED});
    }
    account->users++;
    return account;
}

void account_release(struct network_account *account)
{
    account->users--;
}

void accounts_settle(struct network_accounts *accounts, uint32_t call)
{
    struct network_account *account = find(accounts, call);
    if (!account)
        account = create(accounts, call);
    account->has_returned = true;
    account->asked_us = clock_now_us();
    account->cutoff_us = 0;
}

uint64_t accounts_settling_since(const struct network_accounts *accounts)
{
    uint64_t latest = 0;
    for (const struct network_account *each = LIST_FIRST(&accounts->all); each; each = LIST_NEXT(each, link))
        if (each->asked_us > latest)
            latest = each->asked_us;
    return latest;
}

void accounts_begin_sweep(struct network_accounts *accounts, bool has_input)
{
    uint64_t now = clock_now_us();
    for (struct network_account *each = LIST_FIRST(&accounts->all); each; each = LIST_NEXT(each, link)) {
        each->is_owing = false;
        if (each->asked_us && !each->cutoff_us && (!has_input || now - each->asked_us >= INPUT_WAIT_US))
            each->cutoff_us = now;
    }
}

void account_note_owing(struct network_account *account, uint64_t started_us)
{
    account->is_owing |= started_us <= account->cutoff_us;
}

static void free_if_done(struct network_account *account)
{
    if (!account->has_returned || account->asked_us || account->users)
        return;
    LIST_REMOVE(account, link);
    free(account);
}

void accounts_end_sweep(struct network_accounts *accounts)
{
    for (struct network_account *each = LIST_FIRST(&accounts->all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!each->cutoff_us || each->is_owing)
            continue;
        failures_report(&each->failures, &each->reporter);
        reporter_send(&each->reporter, &(struct gateway_report){.kind = REPORT_SETTLED});
        each->asked_us = each->cutoff_us = 0;
        free_if_done(each);
    }
}

void accounts_report(struct network_accounts *accounts, bool all)
{
    for (struct network_account *each = LIST_FIRST(&accounts->all), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (all || each->has_returned)
            failures_report(&each->failures, &each->reporter);
        /* While the supervisor waits, it needs a sign of life. */
        reporter_traffic(&each->reporter, each->asked_us != 0);
        free_if_done(each);
    }
}
