/* Finds what a dead tool changed in its copies. */
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "sandbox/monitor/sweep.h"
#include "sandbox/plan/review.h"
#include "sandbox/review/copies.h"
#include "sandbox/staging/dac_override.h"

/* Whether FILE must stay out of the change. */
static bool is_excluded(struct review *review, const struct file *file)
{
    mode_t mode = file->status.st_mode;
    const char *path = review_absolute(review, file->path);
    const struct rule *rule = plan_forbids_copied_tree(review->plan, path);
    bool special = !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode);
    if (rule)
        sweep_log_write(review->log, path, rule->key, rule->hint);
    else if (special)
        sweep_log_write(review->log, path, "built-in", "only files, directories and symbolic links are held");
    return rule || special;
}

static bool is_untouched(const struct stat *old, const struct stat *new)
{
    if (old->st_mode != new->st_mode)
        return false;
    return S_ISDIR(old->st_mode) || (old->st_ino == new->st_ino && !clock_later(new->st_ctim, old->st_ctim));
}

/* One edit for each file, so that those of a concurrent call in the same new directory stay. */
static void add_new_files(struct review *review, const struct copy *copy, struct file_list files)
{
    while (files.count) {
        const struct file *file = files.items;
        if (is_excluded(review, file)) {
            files_take(&files, file->path);
            continue;
        }
        files_skip_first(&files);
        if (!files.count || !path_within(files.items[0].path, file->path))
            LIST_ADD(&review->arena, &review->edits, (struct edit){file->path, false, copy});
    }
}

static void add_edits(struct review *review, const struct copy *copy, struct file_list new)
{
    struct file_list old = copy->original;
    while (old.count || new.count) {
        int order = files_compare_first(&old, &new);
        if (order == 0 && is_untouched(&old.items[0].status, &new.items[0].status)) {
            files_skip_first(&old);
            files_skip_first(&new);
            continue;
        }
        const struct file *first = order > 0 ? new.items : old.items;
        struct file_list removed = files_take(&old, first->path), added = files_take(&new, first->path);
        if (removed.count && is_excluded(review, first))
            continue;
        if (removed.count)
            LIST_ADD(&review->arena, &review->edits, (struct edit){first->path, true, copy});
        add_new_files(review, copy, added);
    }
}

static int list_copy(struct file_list *out, struct review *review, const struct copy *copy, struct error *err)
{
    *out = (struct file_list){0};
    return files_list(out, &review->arena, review->tree, review_inner(review, copy->path), err);
}

int review_read(struct review *review, struct violations *log, struct error *err)
{
    bool is_owner = false;
    if (!review)
        return 0;
    review->log = log;
    for (size_t i = 0; i < review->copies.count; i++) {
        const struct copy *copy = review->copies.items[i];
        struct file_list files;
        if (copy->view == VIEW_MASKED)
            continue;
        int status = list_copy(&files, review, copy, err);
        /* The tool may have removed the owner's access to a directory. */
        if (status < 0 && !is_owner && dac_override_acquire(err) == 0) {
            is_owner = true;
            status = list_copy(&files, review, copy, err);
        }
        if (status < 0)
            return error_context(err, "read the change to reviewed files");
        add_edits(review, copy, files);
    }
    return 0;
}
