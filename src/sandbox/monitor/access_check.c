/* Has a watched call's files and addresses classified, for the log and for the guard of absent names. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/tracee.h"

struct notify_reply access_check_open_limit(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    uint64_t limit = observer->open_files;
    if (limit == UNLIMITED || !watch_traps_writes(observer->level) || !call_opens(trapped->call->kind) ||
        !tracee_files_full(trapped->tid, limit))
        return notify_not_mine;
    finding_set_limit(trapped->finding, "open_files");
    return notify_logged(notify_continue);
}

/* One that is trapped for another client is heard as well. */
static bool will_be_heard(const struct observer *observer, const struct trapped_call *trapped)
{
    return observer->hears_reads && trapped->listener >= 0 &&
           hearing_covers(trapped->call, trapped->request->data.args);
}

/* A stat is never denied, and is logged only where a grant would change its result. */
struct notify_reply access_check_stat(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    const struct audit_policy *audit = &observer->policy->audit;
    struct finding *finding = trapped->finding;
    if (trapped->call->kind != CALL_STAT)
        return notify_not_mine;
    if (!watch_traps_reads(observer->level) || !trapped->decoded->access_count ||
        will_be_heard(observer, trapped))
        return notify_continue;
    struct access access = trapped->decoded->accesses[0];
    /* pip tests a directory with access(W_OK), and installs elsewhere if that fails. */
    bool tests_write = trapped_argument(trapped, trapped->call->wanted) & W_OK && !audit->logs_stat;
    if (tests_write)
        access.kind = ACCESS_METADATA;
    if (classify_access(trapped->files, &access, finding) == VERDICT_NONE ||
        strcmp(finding->rule, tests_write ? "filesystem.write" : "filesystem.read") != 0 ||
        (audit->logs_stat && policy_is_quiet(audit, finding->op, finding->target, NULL)))
        return notify_continue;
    if (audit->logs_stat)
        snprintf(finding->op, sizeof finding->op, "stat");
    else
        finding->kind = FINDING_STAT;
    finding->is_glance = observer->hears_reads && access.keeps_link;
    finding->via_workdir = path_within(access.path, trapped->files->plan->workdir);
    return notify_logged(notify_continue);
}

/* A socket that is bound may be a server's, which gets the connections of a published port. */
static void mark_socket(const struct observer *observer, const struct trapped_call *trapped)
{
    const struct decoded *decoded = trapped->decoded;
    if (decoded->has_attempt && connect_reaches_gateway(observer->network, &decoded->attempt))
        observer->mark->is_used = true;
    else if (trapped->call->kind != CALL_BIND)
        return;
    AUTO_FD int socket = tracee_fd(trapped->tid, (int)trapped_argument(trapped, 1));
    /* Or else the thread's number may be another's by now, even outside the jail. */
    if (trapped_is_waiting(trapped))
        connect_mark(socket, observer->mark->number);
}

struct notify_reply access_check_connect(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    const struct decoded *decoded = trapped->decoded;
    if (observer->mark)
        mark_socket(observer, trapped);
    if (decoded->has_attempt && connect_classify(observer->network, &decoded->attempt, trapped->finding))
        return notify_logged(notify_continue);
    return notify_not_mine;
}

/* Other clients have more calls trapped than the log is to show. */
static bool is_logged(enum watch_level level, enum call_kind call, enum access_kind access)
{
    if (access == ACCESS_READ)
        return watch_traps_reads(level);
    return call_has_destination(call) ? watch_traps_network(level) : watch_traps_writes(level);
}

/* What no mount can refuse is refused here, at every level. */
struct notify_reply access_check_files(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    for (size_t i = 0; i < trapped->decoded->access_count; i++) {
        const struct access *access = &trapped->decoded->accesses[i];
        enum access_verdict verdict = classify_access(trapped->files, access, trapped->finding);
        if (verdict == VERDICT_DENY)
            return notify_logged(notify_return(-EACCES));
        if (verdict == VERDICT_REFUSED && is_logged(observer->level, trapped->call->kind, access->kind) &&
            !will_be_heard(observer, trapped))
            return notify_logged(notify_continue);
    }
    return notify_not_mine;
}
