/*
 * Assigns a session's processes to its calls, and adds up what each call has used.
 *
 * The marker decides. A process may show none that we know: it is exiting, its program is unreadable, or
 * `syscalls.allow` has let it make a UTS namespace. It cannot show another call's, since joining that takes a
 * capability in the jail's user namespace. Such a process is assigned by what is certain: an earlier
 * snapshot, its parent, its POSIX session, or there being one call that is old enough. What remains is a
 * stray, which counts against the limits of each call that it could belong to, and is signaled with none.
 */
#include "sandbox/limits/accounts.h"

#include <stdlib.h>

#include "sandbox/limits/counters.h"
#include "sandbox/limits/marker.h"

enum {
    INFERENCE_PASSES = 4, /* one, unless PIDs have wrapped around. The next update goes on from there */
    TICK_US = 10 * 1000,
};

void accounts_open(struct accounts *accounts, struct account *account)
{
    *account = (struct account){.next = accounts->first, .opened = proc_snapshot_now()};
    accounts->first = account;
    accounts->is_balanced = false;
}

static void add(struct tally *sum, struct tally part)
{
    sum->cpu_us += part.cpu_us;
    sum->faults += part.faults;
}

static struct tally larger_tally(struct tally a, struct tally b)
{
    return (struct tally){larger(a.cpu_us, b.cpu_us), larger(a.faults, b.faults)};
}

static struct tally tally_of(const struct process *process)
{
    return (struct tally){process->own_cpu_us + process->children_cpu_us, process->faults};
}

static void add_up(struct account *account)
{
    struct tally sum = larger_tally(account->command_seen, account->command_reaped);
    add(&sum, account->orphans);
    add(&sum, account->living);
    sum.cpu_us += account->unseen_cpu_us;
    account->total = larger_tally(account->total, sum);
}

void accounts_note_exit(struct accounts *accounts, struct account *account, const struct rusage *reaped)
{
    account->has_exited = true;
    account->command_reaped = (struct tally){counters_cpu_us(reaped), (uint64_t)reaped->ru_minflt};
    account->living = (struct tally){0}; /* Until the next update: some of it is in the rusage. */
    add_up(account);
    accounts->is_balanced = false;
}

void accounts_close(struct accounts *accounts, struct account *account)
{
    struct account **link = &accounts->first;
    while (*link != account)
        link = &(*link)->next;
    *link = account->next;
    accounts->is_balanced = false;

    size_t kept = 0;
    for (size_t i = 0; i < accounts->count; i++)
        if (accounts->first && accounts->members[i].account != account)
            accounts->members[kept++] = accounts->members[i];
    accounts->count = kept;
    if (!kept) {
        free(accounts->members);
        accounts->members = NULL;
    }
}

static int compare_pid(const void *pid, const void *member)
{
    return *(const pid_t *)pid - ((const struct member *)member)->process.pid;
}

static const struct member *find(const struct accounts *accounts, pid_t pid)
{
    if (!accounts->count)
        return NULL;
    return bsearch(&pid, accounts->members, accounts->count, sizeof *accounts->members, compare_pid);
}

static const struct member *find_same(const struct accounts *accounts, const struct process *process)
{
    const struct member *found = find(accounts, process->pid);
    return found && found->process.start_time == process->start_time ? found : NULL;
}

static bool is_command(const struct account *account, const struct process *process)
{
    return process->pid == account->command && process->parent == PROC_SNAPSHOT_INIT_PID;
}

/* A command leads a POSIX session. Once it has exited, a leader with its PID is another process. */
static bool is_in_commands_session(const struct account *account, const struct process *process)
{
    if (process->pid == account->command)
        return !account->has_exited;
    return account->command && process->session == account->command;
}

static bool may_be_command(const struct account *account, const struct process *process)
{
    return !account->command && process->parent == PROC_SNAPSHOT_INIT_PID && process->never_execed &&
           process->start_time >= account->opened;
}

static struct member identify(const struct accounts *before, const struct process *process, int proc)
{
    const struct member *old = find_same(before, process);
    struct member member = {.process = *process,
                            .account = old ? old->account : NULL,
                            .family_start = old ? old->family_start : process->start_time};
    ino_t marker = marker_read(proc, process->pid);
    for (struct account *account = before->first; account && marker; account = account->next) {
        if (account->marker == marker) {
            member.account = account;
            member.shows_marker = true;
        }
    }
    for (struct account *account = before->first; account && !member.account; account = account->next) {
        if (is_in_commands_session(account, process))
            member.account = account;
        member.may_be_command |= may_be_command(account, process);
    }
    return member;
}

/* Returns whether MEMBER has learned something from RELATIVE, which is of the same call. */
static bool learn_from(struct member *member, const struct member *relative)
{
    if (!relative || (!relative->account && relative->family_start >= member->family_start))
        return false;
    member->account = relative->account;
    member->family_start = smaller(member->family_start, relative->family_start);
    return true;
}

/* A parent is an ancestor, or init. A POSIX session can only be inherited, and init's is no call's. */
static bool learn_from_relatives(const struct accounts *accounts, struct member *member)
{
    const struct process *process = &member->process;
    if (process->parent != PROC_SNAPSHOT_INIT_PID)
        return learn_from(member, find(accounts, process->parent));
    bool has_learned = false;
    for (size_t i = 0; i < accounts->count && !member->account; i++)
        if (process->session > PROC_SNAPSHOT_INIT_PID &&
            accounts->members[i].process.session == process->session)
            has_learned |= learn_from(member, &accounts->members[i]);
    return has_learned;
}

bool accounts_may_own(const struct account *account, const struct member *member)
{
    if (member->account)
        return member->account == account;
    /* One that is exiting may be of a call that is closed already. */
    return !member->process.is_exiting && !member->may_be_command && member->family_start >= account->opened;
}

static struct account *only_candidate(const struct accounts *accounts, const struct member *member)
{
    struct account *found = NULL;
    for (struct account *account = accounts->first; account; account = account->next) {
        if (!accounts_may_own(account, member))
            continue;
        if (found)
            return NULL;
        found = account;
    }
    return found;
}

static void infer(struct accounts *accounts)
{
    bool has_learned = true;
    for (int pass = 0; pass < INFERENCE_PASSES && has_learned; pass++) {
        has_learned = false;
        for (size_t i = 0; i < accounts->count; i++)
            if (!accounts->members[i].account)
                has_learned |= learn_from_relatives(accounts, &accounts->members[i]);
    }
    for (size_t i = 0; i < accounts->count; i++)
        if (!accounts->members[i].account)
            accounts->members[i].account = only_candidate(accounts, &accounts->members[i]);
}

/*
 * GONE is in the last snapshot only. Its counters have passed to the first ancestor that is still there,
 * unless that is init. Then they are kept here.
 */
static void keep_counters(const struct accounts *before, const struct accounts *now,
                          const struct member *gone)
{
    const struct member *top = gone;
    /* The bound is for a snapshot that caught a PID's reuse, and so has a cycle. */
    for (size_t depth = 0; top->process.parent != PROC_SNAPSHOT_INIT_PID; depth++) {
        top = find(before, top->process.parent);
        if (!top || find_same(now, &top->process) || depth == before->count)
            return;
    }
    struct account *account = gone->account;
    if (is_command(account, &top->process)) {
        add(&account->command_seen, tally_of(&gone->process));
    } else {
        add(&account->orphans, tally_of(&gone->process));
        account->suspicion = SUSPECT_ORPHANS;
    }
}

static void count_living(struct accounts *accounts, struct account *account)
{
    bool has_process = false, has_command = false, has_stray = false;
    account->living = (struct tally){0};
    for (size_t i = 0; i < accounts->count; i++) {
        const struct member *member = &accounts->members[i];
        has_stray |= !member->account && accounts_may_own(account, member);
        if (member->account != account)
            continue;
        has_process = true;
        if (is_command(account, &member->process)) {
            has_command = true;
            account->command_written = member->process.written;
            if (account->has_exited && member->process.is_exiting)
                continue;
        }
        add(&account->living, tally_of(&member->process));
    }
    /* Its rusage is on the way. */
    if (!has_command && !account->has_exited)
        accounts->is_balanced = false;

    uint64_t faults_before = account->total.faults;
    add_up(account);
    if (!has_process || has_stray)
        account->suspicion = SUSPECT_ORPHANS;
    else if (account->suspicion == SUSPECT_NOT && account->total.faults != faults_before)
        account->suspicion = SUSPECT_FORKS;
}

static void charge_suspects(struct accounts *accounts, enum suspicion suspicion, uint64_t *cpu_us)
{
    uint64_t count = 0;
    for (const struct account *account = accounts->first; account; account = account->next)
        count += account->suspicion == suspicion;
    if (!count)
        return;
    for (struct account *account = accounts->first; account; account = account->next) {
        if (account->suspicion == suspicion) {
            account->unseen_cpu_us += *cpu_us / count;
            add_up(account);
        }
    }
    *cpu_us = 0;
}

/*
 * An orphan that lives between two snapshots shows only in the session's total. Without this, a call could
 * use any amount of CPU time in a chain of those.
 */
static void charge_unseen(struct accounts *accounts, uint64_t session_cpu_us)
{
    uint64_t explained = 0;
    for (const struct account *account = accounts->first; account; account = account->next)
        explained += account->total.cpu_us;
    uint64_t unexplained = excess(session_cpu_us, explained);
    if (!accounts->is_balanced)
        accounts->unexplained_us = unexplained;
    /* Each process's four counters are rounded down to a tick. */
    uint64_t unseen = excess(unexplained, accounts->unexplained_us + (accounts->count + 1) * 4 * TICK_US);
    charge_suspects(accounts, SUSPECT_ORPHANS, &unseen);
    charge_suspects(accounts, SUSPECT_FORKS, &unseen);
    accounts->is_balanced = true;
}

void accounts_update(struct accounts *accounts, const struct proc_snapshot *snapshot, int proc,
                     uint64_t cpu_us)
{
    const struct accounts before = *accounts;
    accounts->count = snapshot->processes.count;
    accounts->members = accounts->count ? memory_alloc(accounts->count * sizeof *accounts->members) : NULL;
    for (size_t i = 0; i < accounts->count; i++)
        accounts->members[i] = identify(&before, &snapshot->processes.items[i], proc);
    infer(accounts);

    for (struct account *account = accounts->first; account; account = account->next)
        account->suspicion = SUSPECT_NOT;
    for (size_t i = 0; i < before.count; i++)
        if (before.members[i].account && !find_same(accounts, &before.members[i].process))
            keep_counters(&before, accounts, &before.members[i]);
    free(before.members);
    for (struct account *account = accounts->first; account; account = account->next)
        count_living(accounts, account);
    charge_unseen(accounts, cpu_us);
}

struct proc_snapshot accounts_select(const struct accounts *accounts, const struct account *account)
{
    struct proc_snapshot part = {.cpu_us = account->total.cpu_us, .faults = account->total.faults};
    for (size_t i = 0; i < accounts->count; i++) {
        if (accounts_may_own(account, &accounts->members[i])) {
            LIST_ADD(&part.arena, &part.processes, accounts->members[i].process);
            part.tasks += accounts->members[i].process.threads;
        }
    }
    return part;
}

void accounts_signal(const struct accounts *accounts, const struct account *account, int proc, int number)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (accounts->members[i].account == account && !accounts->members[i].shows_marker)
            marker_signal_process(proc, &accounts->members[i].process, number);
    marker_signal_all(proc, account->marker, number);
}

void accounts_signal_known(const struct accounts *accounts, const struct account *account, int proc,
                           int number)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (accounts->members[i].account == account)
            marker_signal_process(proc, &accounts->members[i].process, number);
}

void accounts_adopt_strays(struct accounts *accounts, struct account *account)
{
    pid_t session = 0;
    /* Each of the others descends from an orphan. */
    for (size_t i = 0; i < accounts->count; i++) {
        const struct member *member = &accounts->members[i];
        if (!accounts_may_own(account, member) || member->process.parent != PROC_SNAPSHOT_INIT_PID)
            continue;
        if (session && member->process.session != session)
            return;
        session = member->process.session;
    }
    for (size_t i = 0; i < accounts->count; i++)
        if (accounts_may_own(account, &accounts->members[i]))
            accounts->members[i].account = account;
}
