/* Gives the jail copies of the caller's settings files, without their credentials, and what they name. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/settings_filter.h"

enum {
    MAX_FILE_SIZE = 1 << 20
};

static void report_left_out(struct planner *planner, const char *path, const char *reason)
{
    notices_printf(&planner->plan->notices, "not_visible", path,
                   "the settings in %s are left out: %s; mend the file, or grant it as it is with --read",
                   path, reason);
}

const char *settings_read(struct planner *planner, const struct host_path *found)
{
    if (found->error || !S_ISREG(found->status.st_mode))
        return NULL;
    if (host_check_links(&planner->host, found, false, ERROR_IGNORED) < 0) {
        report_left_out(planner, found->links.items[0].path, "a jail could have made the link to it");
        return NULL;
    }
    stamps_want(planner->host.stamps, found->path);
    AUTO_FD int fd = open(found->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
    AUTO_BUFFER struct buffer bytes = {0};
    if (fd < 0 || buffer_read(&bytes, fd, MAX_FILE_SIZE) < 0) {
        host_note_failure(&planner->host, found->path, errno);
        if (errno == EFBIG)
            report_left_out(planner, found->path, "it is larger than 1 MiB");
        return NULL;
    }
    const char *text = buffer_text(&bytes);
    if (strlen(text) != bytes.length) {
        report_left_out(planner, found->path, "it holds a NUL byte, as UTF-16 does");
        return NULL;
    }
    return arena_copy(&planner->plan->arena, text + text_bom_length(text, bytes.length));
}

void settings_grant_named(struct planner *planner, const struct host_path *source, const char *path,
                          enum mount_kind kind)
{
    struct host_path found = host_locate(&planner->host, path);
    if (found.error || inherit_is_shown(planner, found.path) ||
        !host_writable_above(&planner->host, source->path))
        inherit_grant(planner, &found, host_writable_above(&planner->host, source->path) ? MOUNT_READ : kind);
}

/* The absolute path that a setting's VALUE stands for, or NULL. */
static const char *named_path(const struct planner *planner, const char *value)
{
    static const char *const homes[] = {"~/", "${HOME}/", "$HOME/", "${user.home}/", "${env.HOME}/"};
    const char *url = strstr(value, "file://");
    if (url)
        value = url + strlen("file://");
    for (size_t i = 0; i < COUNT(homes); i++)
        if (strncmp(value, homes[i], strlen(homes[i])) == 0)
            return arena_printf(&planner->plan->arena, "%s/%s", planner->request->caller->home,
                                value + strlen(homes[i]));
    return value[0] == '/' ? value : NULL;
}

/* Returns the paths. */
static struct string_list grant_values(struct planner *planner, const struct host_path *source,
                                       const struct variable_list *pairs, const struct string_list *keys,
                                       enum mount_kind kind)
{
    struct string_list paths = {0};
    for (size_t i = 0; i < pairs->count; i++) {
        const char *path = NULL;
        if (glob_match_any(keys, pairs->items[i].name, 0))
            path = named_path(planner, pairs->items[i].value);
        if (!path)
            continue;
        settings_grant_named(planner, source, path, kind);
        LIST_ADD(&planner->plan->arena, &paths, path);
    }
    return paths;
}

static const char *add_defaults(struct planner *planner, const struct settings_file *row,
                                const struct filtered_settings *filtered)
{
    const char *text = filtered->text;
    for (size_t i = 0; i < row->defaults.count; i++) {
        const struct variable *setting = &row->defaults.items[i];
        if (!LIST_FIND(filtered->pairs, setting->name))
            text = arena_printf(&planner->plan->arena, "%s=%s\n%s", setting->name,
                                moved_path(planner, setting->value), text);
    }
    return text;
}

static void plan_file(struct planner *planner, const struct settings_file *row, const char *path)
{
    if (row->format == SETTINGS_GIT) {
        git_settings_plan(planner, row, path);
        return;
    }
    struct settings_copy copy = {
        .path = path, .found = host_locate(&planner->host, path), .despite_hide = row->despite_hide};
    if (!row->path && !row->in_toolchain && copy.found.links.count)
        return;
    const char *text = settings_read(planner, &copy.found);
    if (copy.found.error == ENOENT && row->defaults.count && !planner->kept_home)
        text = "";
    if (!text) {
        recorded_plan(planner, row, "", &(struct string_list){0});
        return;
    }
    struct filtered_settings filtered = settings_filter(&planner->plan->arena, row, text);
    if (!filtered.text)
        report_left_out(planner, path,
                        "it is not well formed, so its credentials cannot be told from the rest");
    copy.text = filtered.text ? add_defaults(planner, row, &filtered) : "";
    copy.lost_credential = filtered.lost_credential || !filtered.text;
    LIST_ADD(&planner->plan->arena, &planner->copies, copy);
    /* The copy of a toolchain's file only keeps its credentials from the jail. */
    if (!row->path)
        return;
    grant_values(planner, &copy.found, &filtered.pairs, &row->read, MOUNT_READ);
    struct string_list caches =
        grant_values(planner, &copy.found, &filtered.pairs, &row->overlay, MOUNT_OVERLAY);
    recorded_plan(planner, row, text, &caches);
}

/* These directories may have been other calls' workdirs, so no link is followed and no path granted. */
static void plan_files_above(struct planner *planner, const struct settings_file *row)
{
    struct plan *plan = planner->plan;
    struct settings_file plain = {.format = row->format, .keep = row->keep, .drop = row->drop};
    const char *home = planner->request->caller->real_home;
    if (!path_within(row->path, home))
        return;
    const char *name = row->path + strlen(home) + 1;
    char *directory = arena_copy(&plan->arena, plan->workdir);
    for (char *slash; (slash = strrchr(directory, '/')) && slash > directory;) {
        *slash = '\0';
        const char *path = path_join(&plan->arena, directory, name);
        struct stat status;
        stamps_want(planner->host.stamps, path);
        if (strcmp(directory, plan->home) != 0 && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            plan_file(planner, &plain, path);
    }
}

/* A version manager has installations that are not on PATH. WILDCARD is the first in ROW's path. */
static void plan_matching_files(struct planner *planner, const struct settings_file *row,
                                const char *wildcard)
{
    struct arena *arena = &planner->plan->arena;
    struct settings_file plain = {.format = row->format, .keep = row->keep, .drop = row->drop};
    const char *top = arena_copy_n(arena, row->path, (size_t)(wildcard - row->path));
    struct string_list matches = {0};
    host_glob(&matches, &planner->host, top, wildcard);
    for (size_t i = 0; i < matches.count; i++) {
        struct host_path found = host_locate(&planner->host, matches.items[i]);
        if (!found.error && inherit_is_shown(planner, found.path))
            plan_file(planner, &plain, found.path);
    }
}

void settings_plan(struct planner *planner)
{
    struct arena *arena = &planner->plan->arena;
    /* What the policy grants by name may be a toolchain too. */
    const struct entry_list *grants = &planner->request->policy->filesystem.read;
    for (size_t i = 0; i < grants->count; i++)
        LIST_ADD(arena, &planner->prefixes, host_locate(&planner->host, grants->items[i].text).path);
    /* A session keeps a toolchain that its PATH no longer leads to. */
    const struct plan_origin *origin = planner->plan->origin;
    for (size_t i = 0; origin && i < origin->prefixes.count; i++)
        LIST_ADD(arena, &planner->prefixes, origin->prefixes.items[i]);
    planner->prefixes.count =
        path_sort_unique(planner->prefixes.items, planner->prefixes.count, sizeof(char *));
    for (size_t i = 0; i < planner->settings.count; i++) {
        const struct settings_file *row = &planner->settings.items[i];
        const char *wildcard = NULL;
        if (row->path)
            wildcard = strstr(row->path, "/*/");
        if (wildcard)
            plan_matching_files(planner, row, wildcard);
        else if (row->path)
            plan_file(planner, row, row->path);
        if (row->path && row->also_above)
            plan_files_above(planner, row);
        for (size_t j = 0; row->in_toolchain && j < planner->prefixes.count; j++) {
            const char *path = path_join(arena, planner->prefixes.items[j], row->in_toolchain);
            if (inherit_is_shown(planner, path))
                plan_file(planner, row, path);
        }
    }
}

/* `despite_hide` overrides a rule that hides the file itself, but not one for a directory above. */
static bool is_hidden(const struct planner *planner, const struct ruled_paths *matches,
                      const struct settings_copy *copy)
{
    const char *paths[] = {copy->path, copy->found.path};
    for (size_t i = 0; i < COUNT(paths); i++) {
        char parent[PATH_MAX];
        const char *path = copy->despite_hide ? path_parent(parent, paths[i]) : paths[i];
        if (search_hides(planner->plan, matches, path))
            return true;
    }
    return false;
}

/* Masks a visible real file with its copy, unless the user granted it by name or for writing. */
static void mask_real_file(struct planner *planner, const struct settings_copy *copy)
{
    struct plan *plan = planner->plan;
    const char *path = copy->found.path;
    const struct mount *mount = plan_mount_at(plan, path);
    bool hidden = plan_hides(plan, copy->path) || plan_hides(plan, path);
    bool is_explicit = mount->kind == MOUNT_WRITE || strcmp(mount->path, path) == 0;
    if (copy->is_public || path_within(path, plan->workdir) ||
        (!hidden && (is_explicit || !copy->lost_credential)))
        return;
    const char *hint = "the jail has a copy, without the credentials; change the file outside";
    masks_add(plan, path, (struct rule){.key = "inherit.settings", .hint = hint, .copy = copy->text});
}

/* Where to mount COPY: at its resolved path if the jail has a link on the way, else at its own. */
static const char *private_path(const struct planner *planner, const struct settings_copy *copy)
{
    for (size_t i = 0; i < copy->found.links.count; i++) {
        const struct mount *mount = plan_mount_at(planner->plan, copy->found.links.items[i].path);
        if (mount->kind == MOUNT_LINK || mount_is_grant(mount))
            return copy->found.path;
    }
    return copy->path;
}

void settings_place_copies(struct planner *planner, const struct ruled_paths *matches)
{
    struct plan *plan = planner->plan;
    LIST(struct mount) files = {0};
    for (size_t i = 0; i < planner->copies.count; i++) {
        const struct settings_copy *copy = &planner->copies.items[i];
        if (!copy->is_public && is_hidden(planner, matches, copy))
            continue;
        if (!copy->found.error && mount_is_grant(plan_mount_at(plan, copy->found.path)))
            mask_real_file(planner, copy);
        LIST_ADD(&plan->arena, &files,
                 (struct mount){.path = private_path(planner, copy),
                                .kind = MOUNT_FILE,
                                .source = copy->text,
                                .size = strlen(copy->text),
                                .type = S_IFREG,
                                .follows_host = true,
                                .lost_credential = copy->lost_credential});
    }
    for (size_t i = 0; i < files.count; i++)
        LIST_ADD(&plan->arena, &plan->mounts, files.items[i]);
    layout_normalize(plan);
}
