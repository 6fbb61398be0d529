/* Makes git skip hidden files. */
#include "sandbox/monitor/git_hider.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/bisect.h"
#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/plan/git_file.h"
#include "sandbox/plan/git_index.h"

enum {
    LARGEST_FILE = 32 << 20,
    LARGEST_IGNORE_FILE = 256 << 10,
    MOST_EXPLAINED = 50,
};

/* One pass over an index. */
struct index_pass {
    struct git_hider *hider;
    const struct git_hidden_files *hiding;
    struct arena arena;
    const char *reported; /* the last hidden path that has a notice */
};

static int is_at_or_after(const void *name, const void *item)
{
    return path_compare(name, *(const char *const *)item) >= 0;
}

/* The hidden path at or above NAME, or NULL. None of the sorted paths is beneath another. */
static const char *hidden_above(const struct string_list *paths, const char *name)
{
    size_t after = bisect_left(name, paths->items, paths->count, sizeof(char *), is_at_or_after);
    if (!after)
        return NULL;
    const char *path = paths->items[after - 1];
    size_t length = strlen(path);
    return strncmp(name, path, length) == 0 && (!name[length] || name[length] == '/') ? path : NULL;
}

static void report_tracked(struct index_pass *pass, const char *hidden)
{
    if (pass->reported == hidden)
        return;
    pass->reported = hidden;
    const char *path = path_join(&pass->arena, pass->hiding->top, hidden);
    member_put(&pass->hider->tracked, path, json_true());
    notices_printf(
        pass->hider->notices, "not_visible", path,
        "%s is hidden, so git takes it for unchanged and leaves it as it is; but it is tracked, and "
        "what was committed can still be read from git's objects",
        path);
}

/* A skip-worktree bit that is already set is the user's own, and stays. */
static bool choose_for_jail(void *owner, const char *name, bool is_set)
{
    struct index_pass *pass = owner;
    struct git_hider *hider = pass->hider;
    const char *hidden = hidden_above(&pass->hiding->paths, name);
    if (!hidden)
        return is_set;
    report_tracked(pass, hidden);
    const char *path = path_join(&pass->arena, pass->hiding->top, name);
    if (is_set) {
        json_object_del(hider->marked, path);
        return true;
    }
    if (!json_object_get(hider->marked, path) && hider->marked_bytes < LARGEST_FILE) {
        member_put(&hider->marked, path, json_true());
        hider->marked_bytes += strlen(path);
    }
    return json_object_get(hider->marked, path) != NULL;
}

static bool choose_for_host(void *owner, const char *name, bool is_set)
{
    struct index_pass *pass = owner;
    return is_set && !json_object_get(pass->hider->marked, path_join(&pass->arena, pass->hiding->top, name));
}

static bool rewrite(struct buffer *out, const struct buffer *in, struct git_hider *hider,
                    const struct git_hidden_files *hiding, git_index_choice *choose)
{
    struct index_pass pass = {.hider = hider, .hiding = hiding};
    bool changed = git_index_rewrite(out, in, hiding->hash_size, choose, &pass);
    arena_free(&pass.arena);
    return changed;
}

/* For the ignore file at FILE. A pattern cannot hold a newline. */
static void add_patterns(struct buffer *out, const struct git_hidden_files *hiding, const char *file)
{
    const char *directory = "";
    size_t length = 0;
    if (file != hiding->exclude) {
        directory = file + strlen(hiding->top) + 1;
        length = (size_t)(path_name(file) - directory);
    }
    for (size_t i = 0; i < hiding->paths.count; i++) {
        if (strncmp(hiding->paths.items[i], directory, length) != 0)
            continue;
        buffer_add_text(out, "\n/");
        for (const char *c = hiding->paths.items[i] + length; *c; c++) {
            if (*c == '\n' || *c == '\r')
                buffer_add_text(out, "?");
            else if (strchr("*?[\\ ", *c))
                buffer_printf(out, "\\%c", *c);
            else
                buffer_add(out, c, 1);
        }
    }
    buffer_add_text(out, "\n");
}

/* The tool may keep its descriptor, but the memory is charged to the supervisor. So it is truncated. */
static void release_served(struct git_served *served)
{
    if (!served->path)
        return;
    served->path = NULL;
    while (ftruncate(served->fd, 0) < 0 && errno == EINTR)
        continue;
    fd_close(&served->fd);
}

/* The copy keeps the real mtime: git compares it with the entries' to find the racily clean ones. */
static int serve(struct git_hider *hider, const char *path, const struct stat *status,
                 const struct buffer *bytes)
{
    AUTO_FD int fd = memfd_create("git", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || fd_write_all(fd, bytes->data, bytes->length) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
        futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim}) < 0)
        return -1;
    struct git_served *served = &hider->served[hider->next++ % GIT_HIDER_FILES];
    release_served(served);
    *served = (struct git_served){path, *status, fd_take(&fd)};
    return git_file_reopen(served->fd, O_RDONLY);
}

static const struct git_served *find_served(const struct git_hider *hider, const char *path,
                                            const struct stat *status)
{
    for (size_t i = 0; i < GIT_HIDER_FILES; i++) {
        const struct git_served *served = &hider->served[i];
        if (served->path == path && served->status.st_ino == status->st_ino &&
            served->status.st_size == status->st_size &&
            memcmp(&served->status.st_ctim, &status->st_ctim, sizeof status->st_ctim) == 0)
            return served;
    }
    return NULL;
}

/* A supervisor that is root could read what the tool cannot. */
static bool is_readable(const struct classifier *files, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == files->uid && status->st_mode & S_IRUSR;
}

/* PATH is the hiding's `index`, or an ignore file. Only what the jail may read is passed on. */
static int open_for(struct git_hider *hider, const struct git_hidden_files *hiding, const char *path)
{
    AUTO_FD int file = resolve_open(hider->files->jail_root, path);
    AUTO_BUFFER struct buffer real = {0}, changed = {0};
    struct stat status = {0};
    bool is_absent = file < 0 && errno == ENOENT && path != hiding->index;
    if (plan_hides(hider->files->plan, path) || (!is_absent && fstat(file, &status) < 0))
        return -1;
    const struct git_served *served = find_served(hider, path, &status);
    if (served)
        return git_file_reopen(served->fd, O_RDONLY);
    if (!is_absent && (!is_readable(hider->files, &status) || git_file_read(&real, file, LARGEST_FILE) < 0))
        return -1;
    if (path != hiding->index) {
        add_patterns(&real, hiding, path);
        return serve(hider, path, &status, &real);
    }
    if (!rewrite(&changed, &real, hider, hiding, choose_for_jail))
        return -1;
    return serve(hider, path, &status, &changed);
}

/* Whether git would ignore a file by itself, as gitignore(5) says. Only notices depend on it. */
enum git_ignore {
    GIT_UNMENTIONED,
    GIT_IGNORED,
    GIT_NEGATED, /* by a line that starts with "!" */
};

static bool line_matches(struct arena *arena, char *line, const char *name)
{
    size_t length = strlen(line);
    while (length && strchr(" \r/", line[length - 1]))
        line[--length] = '\0';
    if (!length || line[0] == '#')
        return false;
    if (!strchr(line, '/'))
        line = arena_printf(arena, "**/%s", line);
    return glob_match_tree(line, name);
}

/* The last line of FILE that matches NAME sets *IGNORED. */
static void apply_ignore_file(const struct classifier *files, const char *file, const char *name,
                              enum git_ignore *ignored)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct resolved found;
    resolve_path(&found, &(struct resolver){.root = files->jail_root}, file);
    if (found.error || path_within(found.path, "/proc"))
        return;
    AUTO_FD int fd = resolve_open(files->jail_root, found.path);
    if (fd < 0 || git_file_read(&text, fd, LARGEST_IGNORE_FILE) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        bool negates = line[0] == '!';
        if (line_matches(&arena, line + negates, name))
            *ignored = negates ? GIT_NEGATED : GIT_IGNORED;
    }
}

/* NAME is relative to the top of HIDING. The ignore files are read as the jail has them. */
static enum git_ignore find_ignored(const struct classifier *files, const struct git_hidden_files *hiding,
                                    const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    const struct string_list *general = &files->plan->git.ignore_files;
    enum git_ignore ignored = GIT_UNMENTIONED;
    for (size_t i = 0; i < general->count; i++)
        apply_ignore_file(files, general->items[i], name, &ignored);
    apply_ignore_file(files, hiding->exclude, name, &ignored);
    for (const char *rest = name; *rest; rest = glob_next_name(rest))
        apply_ignore_file(files,
                          arena_printf(&arena, "%s/%.*s.gitignore", hiding->top, (int)(rest - name), name),
                          rest, &ignored);
    return ignored;
}

/* git is about to list untracked files. A hidden one that it ignores anyway needs no notice. */
static void report_untracked(struct git_hider *hider, const struct git_hidden_files *hiding)
{
    AUTO_ARENA struct arena arena = {0};
    if (json_object_get(hider->explained, hiding->top))
        return;
    member_put(&hider->explained, hiding->top, json_true());
    for (size_t i = 0; i < hiding->paths.count && i < MOST_EXPLAINED; i++) {
        const char *name = hiding->paths.items[i], *path = path_join(&arena, hiding->top, name);
        if (json_object_get(hider->tracked, path))
            continue;
        enum git_ignore ignored = find_ignored(hider->files, hiding, name);
        char directory[PATH_MAX];
        const char *ignore_file = path_join(&arena, path_parent(directory, path), ".gitignore");
        if (ignored == GIT_NEGATED && !LIST_FIND(hider->ignore_files, ignore_file))
            LIST_ADD(&hider->arena, &hider->ignore_files,
                     (struct git_ignore_file){arena_copy(&hider->arena, ignore_file), hiding});
        if (ignored != GIT_IGNORED)
            notices_printf(
                hider->notices, "not_visible", path,
                "%s is hidden, so git takes it for ignored; outside the jail it is not, and git would "
                "list and add it. Put it in .gitignore",
                path);
    }
}

/* git lists each directory with tracked files. This one is in scratch space, so its ".." is too. */
static int open_empty_directory(const struct git_hider *hider)
{
    static const char space[] = "/dev/shm", name[] = ".tooljail-empty";
    AUTO_FD int parent = resolve_open(hider->files->jail_root, space);
    if (plan_mount_at(hider->files->plan, space)->kind != MOUNT_SCRATCH || parent < 0 ||
        mkdirat(parent, name, 0500) < 0)
        return -1;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    unlinkat(parent, name, AT_REMOVEDIR);
    return fd;
}

int git_hider_open(struct git_hider *hider, const char *path, uint64_t flags)
{
    const struct git_plan *plan = &hider->files->plan->git;
    for (size_t i = 0; i < plan->hidden_files.count; i++) {
        const struct git_hidden_files *hiding = &plan->hidden_files.items[i];
        if (strcmp(path, hiding->index) == 0)
            return open_for(hider, hiding, hiding->index);
        if (strcmp(path, hiding->exclude) == 0) {
            report_untracked(hider, hiding);
            return open_for(hider, hiding, hiding->exclude);
        }
    }
    /* git opens with O_NOFOLLOW to read the patterns, and without it to read the unchanged contents. */
    for (size_t i = 0; i < hider->ignore_files.count && flags & O_NOFOLLOW; i++)
        if (strcmp(path, hider->ignore_files.items[i].path) == 0)
            return open_for(hider, hider->ignore_files.items[i].hiding, hider->ignore_files.items[i].path);
    if (flags & O_DIRECTORY && json_object_get(hider->tracked, path))
        return open_empty_directory(hider);
    return -1;
}

bool git_hider_has(const struct git_hider *hider, const char *path)
{
    const struct git_plan *plan = &hider->files->plan->git;
    for (size_t i = 0; i < plan->hidden_files.count; i++)
        if (strcmp(path, plan->hidden_files.items[i].exclude) == 0)
            return true;
    return false;
}

static int unmark(struct git_hider *hider, const struct git_hidden_files *hiding, const char *path)
{
    AUTO_FD int file = resolve_open(hider->files->jail_root, path);
    AUTO_BUFFER struct buffer marked = {0}, plain = {0};
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || !is_readable(hider->files, &status))
        return 0;
    /* git's new index has grown from one that was within the bound. */
    if (git_file_read(&marked, file, 2 * (size_t)LARGEST_FILE) < 0)
        return -1;
    if (!rewrite(&plain, &marked, hider, hiding, choose_for_host))
        return 0;
    AUTO_FD int fd = git_file_reopen(file, O_WRONLY | O_TRUNC);
    if (fd < 0 || fd_write_all(fd, plain.data, plain.length) < 0)
        return -1;
    return futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
}

int git_hider_before_rename(struct git_hider *hider, const char *from, const char *to, struct error *err)
{
    const struct plan *plan = hider->files->plan;
    if (!hider->marked || plan_mount_at(plan, from)->kind != MOUNT_WRITE)
        return 0;
    for (size_t i = 0; i < plan->git.hidden_files.count; i++)
        if (strcmp(to, plan->git.hidden_files.items[i].index) == 0 &&
            unmark(hider, &plan->git.hidden_files.items[i], from) < 0)
            return error_set(err, errno, "take the marks of hidden files out of git's new index");
    return 0;
}

void git_hider_explain(struct git_hider *hider)
{
    const struct git_plan *plan = &hider->files->plan->git;
    for (size_t i = 0; i < plan->hidden_files.count; i++) {
        int fd = open_for(hider, &plan->hidden_files.items[i], plan->hidden_files.items[i].index);
        fd_close(&fd);
    }
}

/* A git that is still running may be reading a served file, so that only ceases to be found. */
void git_hider_forget_notices(struct git_hider *hider)
{
    for (size_t i = 0; i < GIT_HIDER_FILES; i++)
        if (hider->served[i].path)
            hider->served[i].path = "";
    json_object_clear(hider->explained);
}

void git_hider_forget_plan(struct git_hider *hider)
{
    git_hider_forget_notices(hider);
    json_object_clear(hider->tracked);
    arena_free(&hider->arena);
    hider->ignore_files.items = NULL;
    hider->ignore_files.count = 0;
}

void git_hider_free(struct git_hider *hider)
{
    for (size_t i = 0; i < GIT_HIDER_FILES; i++)
        release_served(&hider->served[i]);
    json_decref(hider->marked);
    json_decref(hider->tracked);
    json_decref(hider->explained);
    arena_free(&hider->arena);
    *hider = (struct git_hider){.files = hider->files, .notices = hider->notices};
}
