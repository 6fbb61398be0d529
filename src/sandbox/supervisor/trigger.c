/* Chooses what tells the log of a command's reads: the tripwire, or a trap of each. */
#include "sandbox/supervisor/trigger.h"

#include <fcntl.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/mask_watch.h"

/* The host's programs replace such a file as they save it. Until it has its mask again, only a trap refuses
 * it. */
static bool has_secret_in_use(const struct plan *plan)
{
    for (size_t i = 0; i < plan->masks.count; i++) {
        const struct ruled_path *mask = &plan->masks.items[i];
        if ((mask->rule->hides || mask->rule->is_secret || mask->rule->lost_credential) &&
            (path_within(mask->path, plan->workdir) || plan_mount_at(plan, mask->path)->kind == MOUNT_WRITE))
            return true;
    }
    return false;
}

static bool keeps_access_time(const struct plan *plan, const struct mount *copy)
{
    char parent[PATH_MAX];
    return plan_mount_at(plan, path_parent(parent, copy->path))->kind == MOUNT_SCRATCH;
}

static bool has_unheard_copy(const struct plan *plan)
{
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].lost_credential && !keeps_access_time(plan, &plan->mounts.items[i]))
            return true;
    return false;
}

/* An open that fails for the limit on descriptors looks nothing up. A kept home is not above the tripwire. */
bool trigger_allows_tripwire(const struct policy *policy)
{
    return policy->audit.level == AUDIT_FULL && !policy->audit.traps_reads && !policy->audit.logs_stat &&
           policy->limits.open_files == UNLIMITED && !policy->seed.given && !policy->home &&
           !tripwire_obstacle();
}

bool trigger_tripwire_suits(const struct sandbox *sandbox, const struct filter_request *filter,
                            bool needs_reads)
{
    return sandbox->may_have_tripwire && !needs_reads && !filter_needs_reads(filter) &&
           sandbox->plan.project.directories.count <= MASK_WATCH_MOST_SCANNED &&
           !has_secret_in_use(&sandbox->plan) &&
           !(sandbox->network.relays && has_unheard_copy(&sandbox->plan));
}

bool trigger_wants_tripwire(const struct sandbox *sandbox, const struct filter_request *filter)
{
    /* A session's calls choose one by one. */
    if (sandbox->request->is_session)
        return sandbox->may_have_tripwire;
    return trigger_tripwire_suits(sandbox, filter, sandbox->plan.may_run_scripts);
}

int trigger_start(struct sandbox *sandbox, const struct interruption *interruption, struct error *err)
{
    struct jail *jail = sandbox->jail;
    if (!jail->wants_tripwire)
        return 0;
    if (jail_await_tripwire(jail, interruption, err) < 0)
        return -1;
    return jail->handles[JAIL_FUSE] < 0 ? 0
                                        : tripwire_start(&sandbox->tripwire, jail, &sandbox->classifier, err);
}

/* Sets errno. */
static int open_copy(const struct sandbox *sandbox, const struct mount *mount, struct stat *status)
{
    AUTO_FD int copy =
        mount->lost_credential ? resolve_open(sandbox->jail->handles[JAIL_ROOT], mount->path) : -1;
    return copy >= 0 && keeps_access_time(&sandbox->plan, mount) && fstat(copy, status) == 0 ? fd_take(&copy)
                                                                                             : -1;
}

void trigger_forget_copies_read(const struct sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->plan.mounts.count && sandbox->network.relays; i++) {
        struct stat status;
        AUTO_FD int copy = open_copy(sandbox, &sandbox->plan.mounts.items[i], &status);
        if (copy >= 0 && status.st_atime)
            utimensat(copy, "", (struct timespec[]){{0}, {.tv_nsec = UTIME_OMIT}}, AT_EMPTY_PATH);
    }
}

void trigger_log_copies_read(const struct sandbox *sandbox, struct violations *log)
{
    for (size_t i = 0; i < sandbox->plan.mounts.count && sandbox->network.relays; i++) {
        struct stat status;
        struct finding finding;
        AUTO_FD int copy = open_copy(sandbox, &sandbox->plan.mounts.items[i], &status);
        if (copy < 0 || !status.st_atime)
            continue;
        finding_set(&finding, BOUNDARY_FILESYSTEM, "read", sandbox->plan.mounts.items[i].path, "", "");
        finding.kind = FINDING_FILTERED_COPY;
        violations_add(log, &finding);
    }
}
