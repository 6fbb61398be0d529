/* Queries on a finished plan. */
#include <sha2.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/backup.h"
#include "lib/base/bisect.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/plan.h"

/* Any of the plan's sorted lists. */
struct table {
    const void *items;
    size_t count, size;
};

#define TABLE(list) ((struct table){(list).items, (list).count, sizeof *(list).items})

static const char *const *item_at(struct table table, size_t index)
{
    return (const void *)((const char *)table.items + index * table.size);
}

static int compare_path_to_item(const void *path, const void *item)
{
    return path_compare(path, *(const char *const *)item);
}

static size_t lower_bound(struct table table, const char *path)
{
    return bisect_left(path, table.items, table.count, table.size, compare_path_to_item);
}

static const void *find_exact(struct table table, const char *path)
{
    size_t index = lower_bound(table, path);
    return index < table.count && strcmp(*item_at(table, index), path) == 0 ? item_at(table, index) : NULL;
}

/*
 * Copies PATH without the names that are too deep to matter, so that a deep path does not cost a search for
 * each. An item above PATH is at or above the last item that sorts before PATH, so it is no longer than that.
 * One more name is kept.
 */
static void copy_top(char out[PATH_MAX], struct table table, const char *path)
{
    size_t index = lower_bound(table, path);
    size_t longest = index ? strlen(*item_at(table, index - 1)) : 0;
    size_t length = strnlen(path, longest + 1);
    length += strcspn(path + length, "/");
    *(char *)mempcpy(out, path, MIN(length, PATH_MAX - 1)) = '\0';
}

static const void *find_innermost(struct table table, const char *path)
{
    const void *exact = find_exact(table, path);
    if (exact)
        return exact;
    char above[PATH_MAX];
    copy_top(above, table, path);
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0') {
        const void *item = find_exact(table, above);
        if (item)
            return item;
    }
    return find_exact(table, "/");
}

const struct mount *plan_mount_at(const struct plan *plan, const char *path)
{
    return find_innermost(TABLE(plan->mounts), path);
}

const struct mount *plan_space_at(const struct plan *plan, const char *path)
{
    char parent[PATH_MAX];
    const struct mount *mount = plan_mount_at(plan, path);
    bool is_entry = mount->kind == MOUNT_FILE || mount->kind == MOUNT_LINK;
    return is_entry ? plan_mount_at(plan, path_parent(parent, mount->path)) : mount;
}

const struct ruled_path *plan_mask_at(const struct plan *plan, const char *path)
{
    return find_innermost(TABLE(plan->masks), path);
}

const struct ruled_path *plan_pin_at(const struct plan *plan, const char *path)
{
    return find_exact(TABLE(plan->pins), path);
}

const struct rule *plan_absent_name_at(const struct plan *plan, const char *path)
{
    char parent[PATH_MAX];
    const struct rule *found = NULL;
    path_parent(parent, path);
    for (size_t i = lower_bound(TABLE(plan->absent_names), parent); i < plan->absent_names.count; i++) {
        const struct absent_name *absent_name = &plan->absent_names.items[i];
        if (strcmp(absent_name->path, parent) != 0)
            break;
        if ((!found || found->reviews) && glob_match_name(absent_name->name, path_name(path)))
            found = absent_name->rule;
    }
    return found;
}

const struct rule *plan_absent_name_above(const struct plan *plan, const char *path)
{
    char above[PATH_MAX];
    const struct rule *rule = NULL;
    copy_top(above, TABLE(plan->absent_names), path);
    for (char *slash; !rule && (slash = strrchr(above, '/')) && slash > above; *slash = '\0')
        rule = plan_absent_name_at(plan, above);
    return rule;
}

const struct rule *plan_hides(const struct plan *plan, const char *path)
{
    char original[PATH_MAX];
    bool is_backup = backup_original(original, path);
    for (size_t i = 0; i < plan->hidden.count; i++) {
        const struct rule *rule = plan->hidden.items[i];
        if (glob_match_tree(rule->pattern, path) || (is_backup && glob_match(rule->pattern, original)))
            return rule;
    }
    /* The backup of a secret has a rule of its own, if it is a secret too. */
    const struct ruled_path *secret = find_innermost(TABLE(plan->hidden_secrets), path);
    return secret ? secret->rule : NULL;
}

bool plan_list_has(const struct string_list *paths, const char *path)
{
    return find_exact(TABLE(*paths), path) != NULL;
}

const char *plan_list_above(const struct string_list *paths, const char *path)
{
    const char *const *found = find_innermost(TABLE(*paths), path);
    return found ? *found : NULL;
}

const char *plan_list_containing(const struct string_list *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_within(path, paths->items[i]))
            return paths->items[i];
    return NULL;
}

bool plan_entries_match(const struct entry_list *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_match_tree(patterns->items[i].text, path))
            return true;
    return false;
}

struct ruled_paths plan_items_above(struct arena *arena, const struct ruled_paths *list, const char *path)
{
    struct ruled_paths found = {0};
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%s", path);
    do {
        for (size_t i = lower_bound(TABLE(*list), above);
             i < list->count && strcmp(list->items[i].path, above) == 0; i++)
            LIST_ADD(arena, &found, list->items[i]);
    } while (path_to_parent(above));
    return found;
}

bool plan_has_grant_beneath(const struct plan *plan, const char *directory)
{
    const struct mount *mounts = plan->mounts.items;
    for (size_t i = lower_bound(TABLE(plan->mounts), directory);
         i < plan->mounts.count && path_within(mounts[i].path, directory); i++)
        if (mount_is_grant(&mounts[i]))
            return true;
    return false;
}

const struct rule *plan_forbids(const struct plan *plan, const char *path, bool link)
{
    const struct ruled_path *mask = plan_mask_at(plan, path);
    const struct rule *rule = mask ? mask->rule : plan_hides(plan, path);
    if (!rule)
        rule = plan_absent_name_at(plan, path);
    size_t beneath = lower_bound(TABLE(plan->absent_names), path);
    if (!rule && link && beneath < plan->absent_names.count &&
        path_within(plan->absent_names.items[beneath].path, path))
        rule = plan->absent_names.items[beneath].rule;
    return rule;
}

bool plan_writes_to_host(const struct plan *plan)
{
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (plan->mounts.items[i].kind == MOUNT_WRITE || plan->mounts.items[i].kind == MOUNT_KEPT_HOME)
            return true;
    return false;
}

bool plan_is_temporary(const struct plan *plan, const char *path)
{
    return plan_entries_match(&plan->temporary, path);
}

bool plan_is_shared_directory(const char *home, const char *path)
{
    /* clang-format off */
    static const char *const of_the_system[] = {
        "/boot", "/dev", "/dev/shm", "/etc", "/home", "/home/*", "/media", "/media/*", "/mnt", "/mnt/?", "/opt", "/root",
        "/run", "/srv", "/tmp", "/usr", "/usr/*", "/var", "/var/*"};
    static const char *const in_the_home[] = {
        ".cache", ".config", ".local", ".local/share", ".local/state", "Desktop", "Documents", "Downloads"};
    /* clang-format on */
    for (size_t i = 0; i < COUNT(of_the_system); i++)
        if (glob_match(of_the_system[i], path))
            return true;
    for (size_t i = 0; i < COUNT(in_the_home) && path_within(path, home); i++)
        if (glob_match(in_the_home[i], path + strlen(home)))
            return true;
    return path_within(home, path);
}

const char *plan_scratch_name(char out[32], const struct mount *mount)
{
    snprintf(out, 32, "%zu", mount->number);
    return out;
}

/* By its path, so that a session's later plans have the same name for it. */
const char *plan_copy_name(char out[32], const struct ruled_path *mask)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    snprintf(out, 32, "copy-%.26s", SHA256Data((const uint8_t *)mask->path, strlen(mask->path), digest));
    return out;
}

bool mount_is_generated(const struct mount *mount)
{
    return mount->kind == MOUNT_LINK || mount->kind == MOUNT_SKELETON || mount->kind == MOUNT_FILE;
}

bool mount_is_writable(const struct mount *mount)
{
    return mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_OVERLAY || mount->kind == MOUNT_WRITE ||
           mount->kind == MOUNT_KEPT_HOME;
}

bool mount_is_grant(const struct mount *mount)
{
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_OVERLAY || mount->kind == MOUNT_WRITE ||
           mount->kind == MOUNT_DEVICE;
}
