/* Decides what becomes of a trapped call that is about a reviewed name. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "sandbox/monitor/tracee.h"
#include "sandbox/plan/review.h"
#include "sandbox/review/copies.h"

/* One path of a call, resolved. */
struct target {
    const struct access *access;
    struct resolved file;
    bool is_reviewed;
    bool is_unguarded; /* it can have no copy, and has no mask that would refuse the change */
    struct copy *copy; /* NULL if it is not reviewed, needs none yet, or can have none */
};

static bool has_emulated_copy(const struct review *review)
{
    for (size_t i = 0; i < review->copies.count; i++)
        if (review->copies.items[i]->view == VIEW_EMULATED)
            return true;
    return false;
}

/* A call that is bound to fail needs no copy. A chdir does, or the thread's cwd would be in the mask. */
static bool needs_copy(const struct target *target, const struct watched_call *call)
{
    enum access_kind kind = target->access->kind;
    if (target->file.error)
        return access_may_create(kind);
    return call->kind == CALL_ENTER || (access_modifies(kind) && kind != ACCESS_CREATE) ||
           placeholder_has_mark(&target->file.status);
}

static bool has_parent(const struct review *review, const char *name)
{
    AUTO_FD int parent = files_open_parent(review->workdir, review_inner(review, name));
    return parent >= 0;
}

/* It may be part of a tree that is still to be moved, so it gets no copy. It is taken out at the end. */
static bool is_new_beneath(const struct review *review, const char *name)
{
    return plan_reviews_beneath(review->plan, name) && !plan_absent_name_at(review->plan, name) &&
           !plan_list_has(&review->plan->reviewed.present, name) &&
           (touched_has(review->touched, name) || !files_exist(review->workdir, review_inner(review, name)));
}

static void find_target(struct target *out, struct review *review, const struct trapped_call *trapped,
                        const struct access *access)
{
    char name[PATH_MAX];
    out->access = access;
    out->copy = NULL;
    out->is_unguarded = false;
    out->file = lookup_file(review->classifier, access);
    out->is_reviewed = !access_changes_dot(access) &&
                       plan_reviewed_name(name, review->plan, out->file.path) &&
                       !plan_forbids_copy(review->plan, out->file.path);
    if (!out->is_reviewed)
        return;
    lookup_forget(access); /* A copy may be mounted there. */
    struct copy *copy = copies_find(review, name);
    if (!copy && is_new_beneath(review, name)) {
        out->is_reviewed = false;
        return;
    }
    if (!copy &&
        (review->plan->mode == WORKDIR_READ || !needs_copy(out, trapped->call) || !has_parent(review, name)))
        return;
    if (!copy)
        out->copy = copies_add(review, name);
    else if (copy->view != VIEW_MASKED && copies_repair(review, copy) == 0)
        out->copy = copy;
    out->is_unguarded = !out->copy && access_modifies(access->kind) && !plan_mask_at(review->plan, name);
}

static bool is_top(const struct target *target)
{
    return strcmp(target->file.path, target->copy->path) == 0;
}

/* Whether a relative path starts in the mask, which the thread entered by a call that is not trapped. */
static bool has_cwd_in_mask(const struct review *review, const struct target *target)
{
    char cwd[PATH_MAX], link[64];
    struct stat status;
    snprintf(link, sizeof link, "/proc/%d/cwd", target->access->tid);
    return tracee_fd_path(target->access->tid, AT_FDCWD, cwd) && path_within(cwd, target->copy->path) &&
           path_within(target->file.path, cwd) && stat(link, &status) == 0 && status.st_dev != review->device;
}

/* The kernel can carry it out on the mounted copy. */
static struct notify_reply continue_on_copy(const struct review *review, const struct target *target,
                                            const struct trapped_call *trapped)
{
    const uint8_t directories[] = {trapped->call->dir, trapped->call->second_dir};
    if (has_cwd_in_mask(review, target))
        return notify_not_mine;
    for (size_t i = 0; i < COUNT(directories); i++)
        if (directories[i])
            emulate_reopen(review, target->copy, trapped, (int)trapped_argument(trapped, directories[i]));
    return notify_continue;
}

/* Each end of a rename must be a file that the tool could itself move, or replace. */
static bool is_movable(const struct review *review, const struct target *target)
{
    const struct plan *plan = review->plan;
    const char *path = target->file.path;
    if (target->copy)
        return !plan_forbids_copied_tree(plan, path);
    return !target->is_reviewed && path_within(path, plan->workdir) && review_inner(review, path)[0] &&
           plan_mount_at(plan, path) == plan_mount_at(plan, plan->workdir) && !plan_pin_at(plan, path) &&
           !plan_forbids(plan, path, true);
}

/* A held change is for a path, and would be left behind. */
static bool would_orphan_copy(const struct review *review, const struct target *source)
{
    for (size_t i = 0; i < review->copies.count && !source->is_reviewed && !source->file.error; i++) {
        const struct copy *copy = review->copies.items[i];
        if (copy->view == VIEW_ABSENT || !path_within(copy->path, source->file.path) ||
            plan_pin_at(review->plan, source->file.path))
            continue;
        notices_printf(review->notices, "not_copied", copy->path,
                       "%s cannot be moved while %s is held for review; commit or discard that change first",
                       source->file.path, copy->path);
        return true;
    }
    return false;
}

static struct notify_reply intercept_rename(struct review *review, const struct trapped_call *trapped)
{
    struct target ends[2];
    for (size_t i = 0; i < 2; i++)
        find_target(&ends[i], review, trapped, &trapped->decoded->accesses[i]);
    if (ends[0].is_unguarded || ends[1].is_unguarded)
        return notify_return(-EROFS);
    if (would_orphan_copy(review, &ends[0]))
        return notify_return(-EBUSY);
    /* A pin's EBUSY is better than EXDEV, on which mv(1) would take the directory apart. */
    if (!ends[0].copy && (!ends[1].copy || plan_pin_at(review->plan, ends[0].file.path)))
        return notify_not_mine;
    const struct copy *copy = ends[0].copy;
    if (copy == ends[1].copy && copy->view == VIEW_MOUNTED && !is_top(&ends[0]) && !is_top(&ends[1]))
        return continue_on_copy(review, &ends[0], trapped);
    for (size_t i = 0; i < 2; i++) {
        if (is_movable(review, &ends[i]))
            continue;
        /* The kernel refuses it, and the log says why. But only this check guards a name with no mount. */
        if (ends[1].copy && ends[1].copy->view != VIEW_MOUNTED)
            return notify_return(-EXDEV);
        struct finding finding;
        if (ends[i].copy || classify_access(review->classifier, ends[i].access, &finding) != VERDICT_NONE)
            return notify_not_mine;
        return notify_return(-EXDEV);
    }
    unsigned flags = (unsigned)trapped_argument(trapped, trapped->call->flags);
    if (!trapped_is_waiting(trapped))
        return notify_no_reply;
    return emulate_reply(rename_across(review, (struct rename_end){ends[0].file.path, ends[0].copy},
                                       (struct rename_end){ends[1].file.path, ends[1].copy}, flags));
}

struct notify_reply review_intercept(void *owner, const struct trapped_call *trapped)
{
    struct review *review = owner;
    const struct decoded *decoded = trapped->decoded;
    enum call_kind kind = trapped->call->kind;
    if (kind == CALL_LIST)
        return emulate_listing(review, trapped);
    if (!decoded->access_count || (kind == CALL_RENAME && decoded->access_count != 2))
        return notify_not_mine;
    /* Of link(2), the new name. */
    const struct access *access = &decoded->accesses[kind == CALL_LINK ? decoded->access_count - 1 : 0];
    if (!access_modifies(access->kind) && kind != CALL_ENTER && !has_emulated_copy(review))
        return notify_not_mine;
    if (access_modifies(access->kind) && review->plan->mode == WORKDIR_READ)
        return notify_not_mine;
    if (kind == CALL_RENAME)
        return intercept_rename(review, trapped);

    struct target target;
    find_target(&target, review, trapped, access);
    if (target.is_unguarded)
        return notify_return(-EROFS);
    if (!target.copy)
        return notify_not_mine;
    if (target.copy->view == VIEW_MOUNTED && !access_modifies(access->kind))
        return notify_not_mine;
    if (target.copy->view == VIEW_MOUNTED && !(kind == CALL_REMOVE && is_top(&target)))
        return continue_on_copy(review, &target, trapped);
    if (!trapped_is_waiting(trapped))
        return notify_no_reply;
    return emulate_call(review, target.copy, target.file.path, trapped);
}
