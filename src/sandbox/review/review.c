/* Begins and ends a call's work with reviewed names. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/placeholder.h"
#include "sandbox/plan/review.h"
#include "sandbox/review/copies.h"

static const char *swap_path(struct review *review, const struct held *held, size_t swap)
{
    return review_absolute(review, held->stage.record.swaps.items[swap].path);
}

/* Whether the held change puts a directory in the place of a reviewed file, or the reverse. */
static bool needs_emulation(struct review *review, const struct held *held, size_t swap)
{
    char name[PATH_MAX];
    struct stat old, new;
    const char *path = swap_path(review, held, swap), *source = held_source(&review->arena, held, swap);
    return source && plan_reviewed_name(name, review->plan, path) && strcmp(name, path) == 0 &&
           files_stat(review->host, review_inner(review, path), &old) == 0 &&
           files_stat(held->stage.directory, source, &new) == 0 &&
           S_ISDIR(old.st_mode) != S_ISDIR(new.st_mode);
}

static bool is_known(const struct review *review, const struct held *held)
{
    return string_list_has(&review->seen, held->stage.name) ||
           string_list_has(&review->missed, held->stage.name);
}

static void close_held(struct review *review)
{
    held_close(&review->held);
    store_close(&review->store);
}

static int open_held(struct review *review, struct error *err)
{
    const char *workdir = review->plan->workdir;
    if (store_open(&review->store, review->state, workdir, err) < 0 ||
        held_open(&review->held, &review->store, workdir, review->host, err) < 0)
        return error_context(err, "read the changes that are held for review");
    for (size_t i = 0; i < review->held.count; i++) {
        const struct held *held = &review->held.items[i];
        if (is_known(review, held))
            continue;
        review->traps.directories = true;
        for (size_t j = 0; j < held->stage.record.swaps.count; j++)
            if (held->fits[j] == HELD_FITS && needs_emulation(review, held, j))
                review->traps.level = WATCH_STATS;
    }
    return 0;
}

int review_begin(struct review **out, const struct plan *plan, const char *state, struct error *err)
{
    *out = NULL;
    if ((!plan->reviewed.patterns.count && !plan->project.names.reviewed.count) ||
        plan->mode == WORKDIR_SCRATCH)
        return 0;
    bool has_held = held_may_exist(state, plan->workdir);
    if (plan->mode == WORKDIR_READ && !has_held)
        return 0;
    struct review *review = *out = memory_alloc(sizeof *review);
    /* Exec is trapped from WATCH_WRITES on, so the tool also waits there for review_start. */
    *review = (struct review){.plan = plan,
                              .state = state,
                              .traps = {.level = WATCH_WRITES},
                              .store = STORE_CLOSED,
                              .workdir = -1,
                              .directory = -1,
                              .tree = -1,
                              .read_only_tree = -1};
    review->host = open(plan->workdir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (review->host < 0)
        return error_set(err, errno, "open %s", plan->workdir);
    time_window_begin(&review->window, review->host);
    /* A session's first command may be long in coming, and the workdir must not stay locked until then. */
    if (!has_held || plan->origin)
        return 0;
    return open_held(review, err);
}

struct extra_traps review_traps(const struct review *review)
{
    if (!review)
        return (struct extra_traps){.level = WATCH_NOTHING};
    struct extra_traps traps = review->traps;
    traps.directories |= review->plan->reviewed.present.count > 0;
    return traps;
}

static void report_not_shown(struct review *review, const struct held *held, const struct string_list *paths,
                             const char *why)
{
    const char *id = held->stage.name;
    if (!paths->count)
        return;
    const char *message = arena_printf(
        &review->arena,
        "this call sees the host's %s%s, and not the held change's, as %s; tooljail diff and discard take %s",
        review_inner(review, paths->items[0]) + 1, paths->count > 1 ? " and others" : "", why, id);
    notices_add(review->notices, &(struct notice){"held", message, *paths, id});
}

static void report_missed(struct review *review, const struct held *held, const struct string_list *paths)
{
    const char *id = held->stage.name;
    if (!paths->count)
        return;
    const char *message = arena_printf(
        &review->arena, "the session keeps its own copy of %s, without the held change %s; for that, stop it",
        review_inner(review, paths->items[0]) + 1, id);
    notices_add(review->notices, &(struct notice){"held", message, *paths, id});
}

static bool has_copy_among(const struct review *review, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (path_within(name, review->copies.items[i]->path))
            return true;
    return false;
}

/* The first OLD_COPIES were made before HELD was there. */
static void show_held(struct review *review, const struct held *held, bool is_watched, size_t old_copies)
{
    struct string_list stale = {0}, refused = {0}, late = {0};
    for (size_t i = 0; i < held->stage.record.swaps.count; i++) {
        char name[PATH_MAX];
        const char *path = swap_path(review, held, i);
        review->is_outdated |= held->fits[i] != HELD_FITS;
        if (held->fits[i] == HELD_STALE)
            LIST_ADD(&review->arena, &stale, path);
        if (held->fits[i] != HELD_FITS)
            continue;
        if (!is_watched || !plan_reviewed_name(name, review->plan, path) ||
            plan_forbids_copied_tree(review->plan, path))
            LIST_ADD(&review->arena, &refused, path);
        else if (!copies_find(review, name))
            copies_add(review, name);
        else if (has_copy_among(review, old_copies, name))
            LIST_ADD(&review->arena, &late, path);
    }
    report_missed(review, held, &late);
    struct string_list *ids = late.count ? &review->missed : &review->seen;
    LIST_ADD(&review->arena, ids, arena_copy(&review->arena, held->stage.name));
    report_not_shown(review, held, &stale, "the host has changed it since");
    report_not_shown(review, held, &refused,
                     is_watched ? "its policy gives it no copy" : "its system calls cannot be watched");
}

static void show_all_held(struct review *review, const struct jail *jail)
{
    size_t old_copies = review->copies.count;
    for (size_t i = 0; i < review->held.count; i++)
        if (!is_known(review, &review->held.items[i]))
            show_held(review, &review->held.items[i], watch_traps_network(jail->level), old_copies);
}

int review_show_new_held(struct review *review, const struct jail *jail, struct error *err)
{
    if (!held_may_exist(review->state, review->plan->workdir))
        return 0;
    int status = open_held(review, err);
    /* Before the first command this has only chosen the traps. */
    if (status == 0 && review->workdir >= 0)
        show_all_held(review, jail);
    close_held(review);
    return status;
}

/* A placeholder that a crash has left is removed. Another call's is hidden from this tool. */
static void hide_placeholders(struct review *review)
{
    const struct string_list *present = &review->plan->reviewed.present;
    for (size_t i = 0; i < present->count; i++) {
        char name[PATH_MAX];
        if (plan_reviewed_name(name, review->plan, present->items[i]) && !copies_find(review, name) &&
            placeholder_is(review->host, review_inner(review, name) + 1))
            copies_add(review, name);
    }
}

/* The tool's first process has entered its directory before there was a copy. */
static void check_cwd(const struct review *review)
{
    const struct copy *copy = copies_find(review, review->plan->cwd);
    if (copy)
        notices_printf(review->notices, "not_copied", copy->path,
                       "the call starts in %s, where it sees the host's files and not the held change; "
                       "enter it with cd, not --cwd",
                       copy->path);
}

int review_start(struct review *review, const struct jail *jail, struct tracer *tracer,
                 struct touched *touched, struct notices *notices, struct error *err)
{
    if (!review)
        return 0;
    review->classifier = touched->files;
    review->touched = touched;
    review->tracer = tracer;
    review->notices = notices;
    review->service = jail->handles[JAIL_REVIEW];
    review->workdir = resolve_open(review->classifier->jail_root, review->plan->workdir);
    if (review->workdir < 0)
        return error_set(err, errno, "open the jail's %s", review->plan->workdir);
    if (review->plan->origin && review_show_new_held(review, jail, err) < 0)
        return -1;
    show_all_held(review, jail);
    close_held(review);
    if (watch_traps_network(jail->level))
        hide_placeholders(review);
    check_cwd(review);
    return 0;
}

void review_stop(struct review *review)
{
    if (!review)
        return;
    for (size_t i = 0; i < review->copies.count; i++)
        copies_release_placeholder(review, review->copies.items[i]);
    fd_close(&review->workdir);
    close_held(review);
}

void review_free(struct review *review)
{
    if (!review)
        return;
    review_stop(review);
    fd_close(&review->host);
    fd_close(&review->directory);
    fd_close(&review->tree);
    fd_close(&review->read_only_tree);
    arena_free(&review->arena);
    free(review);
}
