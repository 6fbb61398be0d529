/* In a session, the copies outlast each call. This says where they and the host's files have parted. */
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

static void report_host_edits(struct review *review)
{
    for (size_t i = 0; i < review->copies.count; i++) {
        struct copy *copy = review->copies.items[i];
        uint64_t state =
            copy->view == VIEW_MASKED ? copy->host_state : copies_state(review, review->host, copy);
        if (state != copy->host_state)
            notices_printf(review->notices, "not_visible", copy->path,
                           "the host has changed %s, but the session keeps the copy that it made for "
                           "review; for the host's, stop the session",
                           review_inner(review, copy->path) + 1);
        copy->host_state = state;
    }
}

int review_follow(struct review *review, const struct jail *jail, struct error *err)
{
    if (!review)
        return 0;
    report_host_edits(review);
    struct stat status = {0};
    stat(review->pending, &status);
    if (!files_same_time(status.st_ctim, review->pending_changed) || review->has_new_held) {
        review->pending_changed = status.st_ctim;
        review->has_new_held = false;
        if (held_may_exist(review->state, review->plan->workdir) &&
            review_show_new_held(review, jail, err) < 0)
            return -1;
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
