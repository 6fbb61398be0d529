/* In a session, the copies outlast each call. This says where they and the host's files have parted. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/placeholder.h"
#include "sandbox/review/copies.h"

uint64_t copies_state(const struct review *review, int root, const struct copy *copy)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    uint64_t state = 0;
    files_list(&files, &arena, root, review_inner(review, copy->path), ERROR_IGNORED);
    for (size_t i = 0; i < files.count; i++) {
        const struct stat *status = &files.items[i].status;
        if (placeholder_has_mark(status))
            continue;
        /* Only notices depend on it. A directory's time changes with a file that comes and goes. */
        uint64_t time = (uint64_t)status->st_ctim.tv_sec << 30 | (uint64_t)status->st_ctim.tv_nsec;
        state = state * 31 + status->st_ino + status->st_mode + (S_ISDIR(status->st_mode) ? 0 : time);
    }
    return state;
}

bool review_has_copy(const struct review *review, const char *path)
{
    return review && copies_find(review, path);
}

void review_report_edits(struct review *review, struct notices *notices)
{
    for (size_t i = 0; review && i < review->copies.count; i++) {
        struct copy *copy = review->copies.items[i];
        uint64_t state =
            copy->view == VIEW_MASKED ? copy->own_state : copies_state(review, review->tree, copy);
        if (state != copy->own_state)
            notices_printf(notices, "held", copy->path,
                           "the change to %s is private to the session: its calls see it, the host does "
                           "not. What differs when the session ends is held for review",
                           review_inner(review, copy->path) + 1);
        copy->own_state = state;
    }
}

static bool is_removed_by_host(const struct review *review, const struct copy *copy)
{
    struct stat status;
    return copy->placeholder < 0 && files_stat(review->host, review_inner(review, copy->path), &status) < 0;
}

static void report_host_edits(struct review *review)
{
    for (size_t i = 0; i < review->copies.count; i++) {
        struct copy *copy = review->copies.items[i];
        uint64_t state =
            copy->view == VIEW_MASKED ? copy->host_state : copies_state(review, review->host, copy);
        if (state != copy->host_state && is_removed_by_host(review, copy))
            notices_printf(review->notices, "not_visible", copy->path,
                           "the host has removed %s, so the session's calls no longer see their copy of it; "
                           "what they had changed is held for review when the session ends",
                           review_inner(review, copy->path) + 1);
        else if (state != copy->host_state)
            notices_printf(review->notices, "not_visible", copy->path,
                           "the host has changed %s, but the session keeps the copy that it made for "
                           "review; for the host's, stop the session",
                           review_inner(review, copy->path) + 1);
        copy->host_state = state;
    }
}

/* An editor or git saves by replacing the file, which detaches the copy that was mounted on it. */
static void repair_mounts(struct review *review)
{
    for (size_t i = 0; i < review->copies.count; i++) {
        struct copy *copy = review->copies.items[i];
        /* A name that the host has removed gets no placeholder, which its git would take for a change. */
        if (copy->view == VIEW_MASKED || is_removed_by_host(review, copy))
            continue;
        if (copies_repair(review, copy) < 0)
            notices_printf(review->notices, "not_visible", copy->path,
                           "the session's copy of %s cannot be shown where the host has changed it: %s",
                           review_inner(review, copy->path) + 1, strerror(errno));
    }
}

/* Of the store's directory for PHASE, or with an ID, of that change in it. */
static int stat_in_store(struct stat *out, const struct review *review, enum stage_phase phase,
                         const char *id)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/changes/%s/%s", review->state, phase_names[phase], id);
    return stat(path, out);
}

static void report_discarded(struct review *review)
{
    struct string_list *seen = &review->seen;
    struct stat status;
    for (size_t i = seen->count; i-- > 0;) {
        if (stat_in_store(&status, review, PHASE_DISCARDED, seen->items[i]) < 0)
            continue;
        const char *message = arena_printf(
            &review->arena,
            "the held change %s was discarded or replaced, but the session's calls still see it; to be rid "
            "of it, stop the session",
            seen->items[i]);
        notices_add(review->notices,
                    &(struct notice){.kind = "held", .message = message, .id = seen->items[i]});
        seen->items[i] = seen->items[--seen->count];
    }
}

int review_follow(struct review *review, const struct jail *jail, struct error *err)
{
    if (!review)
        return 0;
    report_host_edits(review);
    repair_mounts(review);
    struct stat pending = {0};
    stat_in_store(&pending, review, PHASE_PENDING, "");
    if (review->has_new_held || !files_same_time(pending.st_ctim, review->pending_changed)) {
        report_discarded(review);
        if (review_show_new_held(review, jail, err) < 0)
            return -1;
        review->pending_changed = pending.st_ctim;
        review->has_new_held = false;
    }
    /* What the host has changed until now is what a copy will start from. */
    if (!review->copies.count)
        time_window_begin(&review->window, review->host);
    return 0;
}

void review_expect_held(struct review *review)
{
    if (review)
        review->has_new_held = true;
}
