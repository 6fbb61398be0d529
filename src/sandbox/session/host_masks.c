/*
 * Compares a new plan's masks with what a session's jail has mounted, and has init mount the difference. It
 * goes by the mounts and not by the old plan, since a mask follows a file that the host moves.
 */
#include "sandbox/session/host_masks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/jail/update.h"
#include "sandbox/plan/update.h"

enum {
    LARGEST_MOUNT_TABLE = 256 << 20,
    SPARE_VIEWS = 16
};

enum shown {
    SHOWS_NO_MOUNT,
    SHOWS_NOTHING, /* an empty file or directory, from init's own */
    SHOWS_COPY,    /* from scratch space */
    SHOWS_FILE,
};

struct mask_comparison {
    const struct sandbox *sandbox;
    const struct plan *next;
    bool has_processes;
    struct arena *arena;
    dev_t scratch_device;
    struct jail_update update;
    bool lacks_mask, keeps_stale;
    size_t pin_views;            /* with their covers */
    struct string_list outdated; /* masks that stay, and show less than a new jail would */
    const char *exposed;         /* see host_masks_check */
};

static enum shown shown_by(const struct mask_comparison *comparison, int point)
{
    struct stat status;
    if (point < 0 || !fd_is_mount_point(point) || fstat(point, &status) < 0)
        return SHOWS_NO_MOUNT;
    if (status.st_dev == comparison->sandbox->jail->empty_device)
        return SHOWS_NOTHING;
    return status.st_dev == comparison->scratch_device ? SHOWS_COPY : SHOWS_FILE;
}

/* Whether the mount at POINT lets the tool do more than MASK does, or shows another copy. */
static bool is_weaker(const struct mask_comparison *comparison, int point, const struct ruled_path *mask)
{
    char name[32];
    struct statvfs mount;
    if (mask->rule->copy) {
        AUTO_FD int copy = openat(comparison->sandbox->jail->handles[JAIL_SCRATCH],
                                  plan_copy_name(name, mask), O_PATH | O_NOFOLLOW | O_CLOEXEC);
        return copy < 0 || !fd_same_file(point, copy);
    }
    if (mask->rule->hides)
        return shown_by(comparison, point) != SHOWS_NOTHING;
    return fstatvfs(point, &mount) < 0 || !(mount.f_flag & ST_RDONLY);
}

static void compare_mask(struct mask_comparison *comparison, const struct ruled_path *mask)
{
    const struct sandbox *sandbox = comparison->sandbox;
    AUTO_FD int point = resolve_open(sandbox->classifier.jail_root, mask->path);
    struct stat status;
    bool is_covered = point < 0 ? errno == ENOTDIR || errno == ELOOP
                                : fstat(point, &status) == 0 && S_ISLNK(status.st_mode);
    /* The tool has put a file or a link of its own in the layer, and can never see the host's again. */
    const struct mount *mount = plan_mount_at(comparison->next, mask->path);
    if (is_covered && (mount->staged || mount->kind == MOUNT_OVERLAY))
        return;
    LIST_ADD(comparison->arena, &comparison->update.masks, *mask);
    if (path_within(mask->path, "/proc") ||
        (mask->rule->reviews && review_has_copy(sandbox->review, mask->path)))
        return;
    if (shown_by(comparison, point) == SHOWS_NO_MOUNT)
        comparison->lacks_mask = true;
    else if (is_weaker(comparison, point, mask))
        LIST_ADD(comparison->arena, &comparison->update.stricter, *mask);
}

/* Whether the plan only protects PATH, and the mount there hides it or shows a copy. */
static bool shows_too_little(const struct mask_comparison *comparison, const char *path)
{
    const struct ruled_path *mask = PATH_FIND(comparison->next->masks, path);
    if (!mask || mask->rule->hides || mask->rule->copy)
        return false;
    AUTO_FD int point = resolve_open(comparison->sandbox->classifier.jail_root, path);
    enum shown shown = shown_by(comparison, point);
    return shown == SHOWS_NOTHING || shown == SHOWS_COPY;
}

static bool has_mask_within(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->masks.count; i++)
        if (path_within(plan->masks.items[i].path, path))
            return true;
    return false;
}

/* Whether the new plan leaves PATH to a mask above it, which the jail has yet to get. */
static bool is_under_new_mask(const struct mask_comparison *comparison, const char *path)
{
    const struct ruled_path *outer = plan_mask_at(comparison->next, path);
    if (!outer || strcmp(outer->path, path) == 0)
        return false;
    const struct ruled_path *old = PATH_FIND(comparison->sandbox->plan.masks, outer->path);
    return !old || old->rule->hides != outer->rule->hides;
}

/* The jail has a mount at PATH. */
static void compare_mount(struct mask_comparison *comparison, const char *path)
{
    static const struct rule unwanted = {.key = ""};
    const struct sandbox *sandbox = comparison->sandbox;
    const struct mount *mount = plan_mount_at(comparison->next, path);
    char parent[PATH_MAX];
    comparison->pin_views += strcmp(path_parent(parent, path), "/" INIT_PRIVATE_PATH) == 0;
    if ((!mount_is_grant(mount) && mount->kind != MOUNT_KEPT_HOME) || strcmp(mount->path, path) == 0 ||
        review_has_copy(sandbox->review, path))
        return;
    bool is_wrong = !PATH_FIND(comparison->next->masks, path) || shows_too_little(comparison, path);
    /* In an overlay a mask keeps the host's old file in sight, so each is mounted anew. */
    if (!is_wrong && !mount->staged)
        return;
    /* Of a directory that the host has replaced, the plan does not know what the jail sees. */
    AUTO_FD int on_host = resolve_open(sandbox->classifier.host_root, path);
    if (mount_is_replaced(mount) || (on_host >= 0 && fd_is_mount_point(on_host)))
        return;
    if (is_under_new_mask(comparison, path))
        comparison->exposed = path;
    /* A running tool would have a moment to read or change what is to stay masked. */
    bool stays = comparison->has_processes &&
                 (mount->staged || mount->kind == MOUNT_OVERLAY || has_mask_within(comparison->next, path));
    if (!stays)
        LIST_ADD(comparison->arena, &comparison->update.stale, (struct ruled_path){path, &unwanted});
    else if (is_wrong && PATH_FIND(sandbox->plan.masks, path))
        LIST_ADD(comparison->arena, &comparison->outdated, path);
    comparison->keeps_stale |= stays;
}

/* In place. The kernel writes a space, and a few others, as a backslash and three octal digits. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool is_escape = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 4 : 1;
    }
    *out = '\0';
    return text;
}

static int compare_mounts(struct mask_comparison *comparison, struct error *err)
{
    enum {
        FIELDS_BEFORE_POINT = 4
    };
    AUTO_FD int table =
        openat(comparison->sandbox->jail->handles[JAIL_PROC], "1/mountinfo", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    if (table < 0 || buffer_read(&text, table, LARGEST_MOUNT_TABLE) < 0)
        return error_set(err, errno, "read the jail's mounts");
    char *rest = arena_copy(comparison->arena, buffer_text(&text));
    for (char *line; (line = strsep(&rest, "\n"));) {
        for (int i = 0; i < FIELDS_BEFORE_POINT; i++)
            strsep(&line, " ");
        char *point = strsep(&line, " ");
        if (point && point[0] == '/' && strlen(unescape(point)) < PATH_MAX)
            compare_mount(comparison, path_clean(point));
    }
    PATH_SORT(comparison->update.stale);
    return 0;
}

static bool are_same(const struct ruled_paths *old, const struct ruled_paths *new)
{
    for (size_t i = 0; i < old->count && old->count == new->count; i++) {
        const struct ruled_path *a = &old->items[i], *b = &new->items[i];
        if (strcmp(a->path, b->path) != 0 || a->rule->hides != b->rule->hides ||
            !a->rule->copy != !b->rule->copy)
            return false;
    }
    return old->count == new->count;
}

/* Any other pin that the host replaces takes a mask with it. */
static bool pins_a_link(const struct plan *plan)
{
    struct stat status;
    for (size_t i = 0; i < plan->pins.count; i++)
        if (lstat(plan->pins.items[i].path, &status) == 0 && S_ISLNK(status.st_mode))
            return true;
    return false;
}

/* Set the first four fields. */
static int compare(struct mask_comparison *comparison, struct error *err)
{
    struct stat scratch;
    if (fstat(comparison->sandbox->jail->handles[JAIL_SCRATCH], &scratch) < 0)
        return error_set(err, errno, "look at the jail's scratch space");
    comparison->scratch_device = scratch.st_dev;
    comparison->update.pins = comparison->next->pins;
    for (size_t i = 0; i < comparison->next->masks.count; i++)
        compare_mask(comparison, &comparison->next->masks.items[i]);
    return compare_mounts(comparison, err);
}

int host_masks_check(const struct sandbox *sandbox, const struct plan *next, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct mask_comparison comparison = {sandbox, next, true, .arena = &arena};
    if (compare(&comparison, err) < 0)
        return -1;
    if (!comparison.exposed)
        return 0;
    const struct ruled_path *outer = plan_mask_at(next, comparison.exposed);
    return error_set(err, 0,
                     "%s must now be masked whole (%s: %s), but a process of the session may be inside it, "
                     "and would reach %s; undo that, or stop the session",
                     outer->path, outer->rule->key, outer->rule->hint, comparison.exposed);
}

int host_masks_renew(const struct sandbox *sandbox, struct plan *next, bool has_processes, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct mask_comparison comparison = {sandbox, next, has_processes, .arena = &arena};
    if (compare(&comparison, err) < 0)
        return -1;
    for (size_t i = 0; i < comparison.outdated.count; i++)
        notices_printf(&next->notices, "not_visible", comparison.outdated.items[i],
                       "%s stays masked as it was until the session's processes have ended",
                       comparison.outdated.items[i]);
    const struct jail_update *update = &comparison.update;
    /* Init adds some each time that it repairs a mask, and only an update takes them away. */
    bool has_many_views = comparison.pin_views > 2 * next->pins.count + SPARE_VIEWS;
    bool differs = comparison.lacks_mask || has_many_views || update->stricter.count || update->stale.count ||
                   !are_same(&sandbox->plan.masks, &next->masks) ||
                   !are_same(&sandbox->plan.pins, &next->pins) || pins_a_link(next);
    if (differs && jail_update(sandbox->jail, update, err) < 0)
        return -1;
    return comparison.keeps_stale;
}
