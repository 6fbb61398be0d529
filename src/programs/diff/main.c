/* tooljail-diff STATE ID patch|stat|rest: the body of `tooljail diff`. */
#include <errno.h>
#include <fcntl.h>
#include <git2.h>
#include <sha2.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "lib/cmdline/cli.h"
#include "lib/result/omission.h"
#include "lib/result/status.h"
#include "programs/diff/confine.h"
#include "programs/diff/patch.h"
#include "sandbox/staging/conflicts.h"
#include "sandbox/staging/recovery.h"
#include "sandbox/staging/repository.h"
#include "sandbox/staging/transaction.h"

enum {
    LARGEST_FILE_BITS = 28,
    LARGEST_FILE = 1 << LARGEST_FILE_BITS,
    LARGEST_TOTAL = 1 << 30, /* of the files that are read: a hole or a hard link costs the tool nothing */
    MOST_LINES = 16000000,   /* of one file's two sides: libgit2 keeps a record of each */
    LARGEST_REST = 8 << 20   /* of contents, which in base64 still fit an answer of the service */
};

/* One side of a swap: in the workdir, or in a slot. */
struct diff_side {
    int root;
    size_t prefix_length; /* in each file's path: of the swap's own path, or the slot's */
    struct file_list files;
};

struct differ {
    struct stage *stage;
    int workdir;
    struct buffer patch, notes, stat;
    struct string_list superseded; /* paths of a committed change that have changed again since */
    off_t largest;                 /* of the files in the patch */
    struct patch_size total;
    size_t count;
    json_t *rest; /* if that is wanted in place of the patch */
    size_t rest_bytes;
};

static int read_version(struct file_version *out, const struct diff_side *tree, const struct file *file,
                        struct error *err)
{
    char target[PATH_MAX];
    out->mode =
        file && (S_ISREG(file->status.st_mode) || S_ISLNK(file->status.st_mode)) ? file->status.st_mode : 0;
    if (!out->mode)
        return 0;
    AUTO_FD int fd = files_open(tree->root, file->path, S_ISLNK(out->mode) ? O_PATH : O_RDONLY);
    if (fd < 0)
        return error_set(err, errno, "read");
    ssize_t length;
    if (S_ISLNK(out->mode))
        length = readlinkat(fd, "", target, sizeof target);
    else
        length = buffer_read(&out->bytes, fd, LARGEST_FILE);
    if (length < 0)
        return error_set(err, errno, "read");
    buffer_add(&out->bytes, target, (size_t)length);
    return 0;
}

static void add_note(struct differ *differ, enum omission omission, mode_t mode, const char *path)
{
    AUTO_BUFFER struct buffer name = {0};
    patch_add_name(&name, "", path);
    omission_add_note(&differ->notes, omission, mode, buffer_text(&name));
}

/*
 * git apply refuses a whole patch that has one .git, or a name that means .git on NTFS. A patch for a
 * terminal is not applied, so it leaves out only what is inside a real .git directory.
 */
static bool is_git_file(const char *path, bool for_terminal)
{
    for (const char *name = path; name; name = strpbrk(name, "/\\") ? strpbrk(name, "/\\") + 1 : NULL) {
        const char *alias = *name == '.' ? ".git" : "git~1";
        size_t length = strlen(alias);
        if (for_terminal ? strncmp(name, ".git/", 5) == 0
                         : !strncasecmp(name, alias, length) &&
                               strchr("/\\:", name[length + strspn(name + length, ". ")]))
            return true;
    }
    return false;
}

/* SIZE is that of the file's larger side. */
static enum omission omission_of_contents(const struct differ *differ, const char *path, off_t size)
{
    AUTO_ARENA struct arena arena = {0};
    if (is_git_file(path, isatty(STDOUT_FILENO)))
        return OMISSION_GIT_FILE;
    if (size > differ->largest)
        return size > LARGEST_FILE ? OMISSION_TOO_LARGE : OMISSION_OVER_TOTAL;
    for (size_t i = 0; i < differ->superseded.count; i++)
        if (path_within(path_join(&arena, "/", path), differ->superseded.items[i]))
            return OMISSION_SUPERSEDED;
    return OMISSION_NONE;
}

/* Notes what the patch leaves out of one file. Returns whether its contents go in. */
static bool add_notes(struct differ *differ, const char *path, const struct file *files[2])
{
    mode_t old = files[0] ? files[0]->status.st_mode : 0, new = files[1] ? files[1]->status.st_mode : 0;
    off_t old_size = old ? files[0]->status.st_size : 0, new_size = new ? files[1]->status.st_size : 0;
    enum omission omission = omission_of_contents(differ, path, MAX(old_size, new_size));
    if (omission != OMISSION_NONE)
        add_note(differ, omission, 0, path);
    else if (old && !S_ISREG(old) && !S_ISLNK(old) && !S_ISDIR(old))
        add_note(differ, OMISSION_SPECIAL_FILE, 0, path);
    if (new && !S_ISLNK(new) && (S_ISREG(old) ? (old ^ new) & 07666 : new &S_IWOTH))
        add_note(differ, OMISSION_MODE, new &ALLPERMS, path);
    return omission == OMISSION_NONE;
}

static size_t count_lines(const struct buffer *bytes)
{
    size_t lines = 0;
    for (size_t i = 0; i < bytes->length; i++)
        lines += bytes->data[i] == '\n';
    return lines;
}

static int add_file(struct differ *differ, const char *path, const struct diff_side trees[2],
                    const struct file *files[2], struct error *err)
{
    struct file_version versions[2] = {{0}, {0}};
    struct patch_size size = {0};
    if (!add_notes(differ, path, files))
        return 0;
    bool failed = read_version(&versions[0], &trees[0], files[0], err) < 0 ||
                  read_version(&versions[1], &trees[1], files[1], err) < 0;
    bool too_long = count_lines(&versions[0].bytes) + count_lines(&versions[1].bytes) > MOST_LINES;
    failed = failed || (!too_long && patch_add(&differ->patch, &size, path, versions, err) < 0);
    buffer_free(&versions[0].bytes);
    buffer_free(&versions[1].bytes);
    if (failed)
        return error_context(err, "%s", path);
    if (too_long) {
        add_note(differ, OMISSION_TOO_MANY_LINES, 0, path);
        return 0;
    }
    if (size.binary)
        buffer_printf(&differ->stat, "%15s  ", "binary");
    else
        buffer_printf(&differ->stat, "%7zu %7zu  ", size.added, size.removed);
    patch_add_name(&differ->stat, "", path);
    buffer_add_text(&differ->stat, "\n");
    differ->total =
        (struct patch_size){differ->total.added + size.added, differ->total.removed + size.removed, false};
    differ->count++;
    return 0;
}

static json_t *add_entry(struct differ *differ, const char *path, enum side side, mode_t mode)
{
    json_t *entry = json_pack("{so ss si}", "path", member_pack_bytes(path, strlen(path)), "side",
                              side == SIDE_OLD ? "old" : "new", "mode", (int)mode);
    json_array_append_new(differ->rest, entry);
    return entry;
}

/* Adds what is needed, beside the patch, to revert one side's FILE. */
static int add_to_rest(struct differ *differ, const char *path, enum side side, const struct diff_side *tree,
                       const struct file *file, struct error *err)
{
    mode_t mode = file->status.st_mode;
    if (S_ISDIR(mode) || !is_git_file(path, false)) {
        if (S_ISDIR(mode) || (S_ISREG(mode) && side == SIDE_OLD))
            add_entry(differ, path, side, mode);
        return 0;
    }
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return error_set(err, 0, "%s is a special file", path);
    differ->rest_bytes += side == SIDE_OLD ? (size_t)file->status.st_size : 0;
    if (differ->rest_bytes > LARGEST_REST)
        return error_set(err, 0, "it replaced over 8 MiB of git's own files");
    struct file_version version = {0};
    char digest[SHA256_DIGEST_STRING_LENGTH];
    int status = read_version(&version, tree, file, err);
    const char *bytes = buffer_text(&version.bytes);
    json_t *entry = add_entry(differ, path, side, mode);
    if (side == SIDE_OLD)
        json_object_set_new(entry, "base64", text_base64(bytes, version.bytes.length));
    else
        json_object_set_new(entry, "sha256",
                            json_string(SHA256Data((const uint8_t *)bytes, version.bytes.length, digest)));
    buffer_free(&version.bytes);
    return status < 0 ? error_context(err, "%s", path) : 0;
}

static int list_swap(struct diff_side trees[2], struct arena *arena, const struct differ *differ,
                     size_t index, struct error *err)
{
    const struct swap *swap = &differ->stage->record.swaps.items[index];
    enum side in_workdir = differ->stage->phase == PHASE_COMMITTED ? SIDE_NEW : SIDE_OLD;
    for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
        const char *top = side == in_workdir ? swap->path : stage_slot(arena, side, index);
        trees[side] = (struct diff_side){
            side == in_workdir ? differ->workdir : differ->stage->directory, strlen(top), {0}};
        if (files_list(&trees[side].files, arena, trees[side].root, top, err) < 0)
            return -1;
        struct file_list *files = &trees[side].files;
        if (!swap->present[side] && files->count == 1 && placeholder_has_mark(&files->items[0].status))
            files->count = 0;
    }
    return 0;
}

/* Adds the size of each file that would be read to SUMS[n], for the least n at which it is within 2^n. */
static int add_swap_sizes(uint64_t sums[], const struct differ *differ, size_t index, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *top = differ->stage->record.swaps.items[index].path + 1;
    bool for_terminal = !differ->rest && isatty(STDOUT_FILENO);
    struct diff_side trees[2];
    if (list_swap(trees, &arena, differ, index, err) < 0)
        return -1;
    for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
        for (size_t i = 0; i < trees[side].files.count; i++) {
            const struct file *file = &trees[side].files.items[i];
            const char *path = arena_printf(&arena, "%s%s", top, file->path + trees[side].prefix_length);
            /* `rest` reads only git's own files, and the patch reads only the others. */
            if (S_ISDIR(file->status.st_mode) || file->status.st_size > LARGEST_FILE ||
                is_git_file(path, for_terminal) != (differ->rest != NULL))
                continue;
            size_t bits = 0;
            while (file->status.st_size > (off_t)1 << bits)
                bits++;
            sums[bits] += (uint64_t)file->status.st_size;
        }
    }
    return 0;
}

/* The largest files are left out first, so that a tool cannot hide a small change with padding. */
static int choose_largest(struct differ *differ, struct error *err)
{
    uint64_t sums[LARGEST_FILE_BITS + 1] = {0}, total = 0;
    for (size_t i = 0; i < differ->stage->record.swaps.count; i++)
        if (add_swap_sizes(sums, differ, i, err) < 0)
            return -1;
    for (size_t bits = 0; bits < COUNT(sums); bits++) {
        total += sums[bits];
        if (total <= LARGEST_TOTAL)
            differ->largest = (off_t)1 << bits;
    }
    if (differ->rest && total > LARGEST_TOTAL)
        return error_set(err, 0,
                         "it has over 1 GiB of git's own files; tooljail undo or discard can take it back");
    return 0;
}

static int add_swap(struct differ *differ, size_t index, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct swap *swap = &differ->stage->record.swaps.items[index];
    struct diff_side trees[2];
    if (list_swap(trees, &arena, differ, index, err) < 0)
        return -1;
    /* A swap with a directory on one side has none on the other, so only the tops can pair up. */
    const struct file *tops[2] = {NULL, NULL};
    for (size_t side = 0; side < 2; side++)
        if (trees[side].files.count && !S_ISDIR(trees[side].files.items[0].status.st_mode))
            tops[side] = trees[side].files.items;
    if (tops[0] && tops[1] && !differ->rest)
        return add_file(differ, swap->path + 1, trees, tops, err);
    for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
        for (size_t i = 0; i < trees[side].files.count; i++) {
            const struct file *files[2] = {NULL, NULL}, *file = files[side] = &trees[side].files.items[i];
            const char *path =
                arena_printf(&arena, "%s%s", swap->path + 1, file->path + trees[side].prefix_length);
            if (S_ISDIR(file->status.st_mode) && side == SIDE_NEW && file->status.st_mode & S_IWOTH)
                add_note(differ, OMISSION_WORLD_WRITABLE, 0, path);
            if (differ->rest && add_to_rest(differ, path, side, &trees[side], file, err) < 0)
                return -1;
            if (!differ->rest && !S_ISDIR(file->status.st_mode) &&
                add_file(differ, path, trees, files, err) < 0)
                return -1;
        }
    }
    return 0;
}

static void add_directory_notes(struct differ *differ)
{
    AUTO_ARENA struct arena arena = {0};
    const struct record *record = &differ->stage->record;
    for (size_t i = 0; i < record->changes.count; i++) {
        const char *path = record->changes.items[i].path;
        if (path[strlen(path) - 1] == '/')
            add_note(differ, OMISSION_DIRECTORY, 0, path[1] ? path + 1 : "./");
    }
    for (size_t i = 0; i < record->directories.count; i++) {
        const struct kept_directory *kept = &record->directories.items[i];
        if (kept->mode[SIDE_OLD] != kept->mode[SIDE_NEW])
            add_note(differ, OMISSION_MODE, kept->mode[SIDE_NEW],
                     arena_printf(&arena, "%s/", kept->path[1] ? kept->path + 1 : "."));
    }
}

static int compare(struct differ *differ, struct error *err)
{
    struct stage *stage = differ->stage;
    struct string_list conflicts = {0};
    if (stage->phase != PHASE_PENDING && stage->phase != PHASE_COMMITTED)
        return error_set(err, 0, "it is %s; only a pending or a committed change has a diff",
                         phase_names[stage->phase]);
    repository_skip_refreshes(&stage->record);
    if (conflicts_find(&conflicts, &stage->record, differ->workdir,
                       stage->phase == PHASE_PENDING ? SIDE_NEW : SIDE_OLD, err) < 0)
        return -1;
    if (stage->phase == PHASE_COMMITTED)
        differ->superseded = conflicts;
    for (size_t i = 0; i < conflicts.count && stage->phase == PHASE_PENDING; i++)
        add_note(differ, OMISSION_CONFLICT, 0, conflicts.items[i] + 1);
    if (differ->rest && conflicts.count)
        return error_set(err, 0, "%s has changed since", conflicts.items[0] + 1);
    for (size_t i = 0; differ->rest && i < stage->record.directories.count; i++) {
        const struct kept_directory *kept = &stage->record.directories.items[i];
        add_entry(differ, kept->path + 1, SIDE_OLD, S_IFDIR | kept->mode[SIDE_OLD]);
    }
    if (choose_largest(differ, err) < 0)
        return -1;
    for (size_t i = 0; i < stage->record.swaps.count; i++)
        if (!stage->record.swaps.items[i].is_skipped && add_swap(differ, i, err) < 0)
            return -1;
    add_directory_notes(differ);
    return 0;
}

/* The workdir is unlocked again before anything is printed: a pager may take its time. */
static int make_diff(struct buffer *out, const char *state, const char *id, const char *format,
                     struct error *err)
{
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_WRITERS struct writers writers = {0};
    AUTO_STAGE struct stage stage = {.directory = -1};
    if (recovery_open_store(&store, &writers, state, id, err) < 0 ||
        recovery_find_stage(&stage, &store, id, err) < 0)
        return -1;
    AUTO_FD int workdir = transaction_open_workdir(&stage.record, err);
    if (workdir >= 0 && confine_diff(stage.directory, workdir, err) < 0)
        return -1;
    AUTO_JSON json_t *json = strcmp(format, "rest") == 0 ? json_pack("{s[]}", "rest") : NULL;
    struct differ differ = {.stage = &stage, .workdir = workdir, .rest = json_object_get(json, "rest")};
    int status = workdir < 0 || compare(&differ, err) < 0 ? error_context(err, "cannot show %s", id) : 0;
    buffer_add(out, differ.notes.data, json ? 0 : differ.notes.length);
    if (json)
        text_add_json_line(out, json);
    else if (strcmp(format, "stat") == 0)
        buffer_printf(out, "%s%7zu %7zu  lines added and removed, in %zu file%s\n", buffer_text(&differ.stat),
                      differ.total.added, differ.total.removed, differ.count, differ.count == 1 ? "" : "s");
    else if (isatty(STDOUT_FILENO))
        patch_add_for_terminal(out, &differ.patch);
    else
        buffer_add(out, differ.patch.data, differ.patch.length);
    buffer_free(&differ.patch);
    buffer_free(&differ.notes);
    buffer_free(&differ.stat);
    return status;
}

int main(int argc, char **argv)
{
    AUTO_BUFFER struct buffer out = {0};
    struct error err;
    if (argc != 4) {
        cli_print("this program is started by tooljail diff");
        return STATUS_REFUSED;
    }
    if (git_libgit2_init() < 0) {
        cli_print("libgit2 could not start");
        return STATUS_REFUSED;
    }
    int status = make_diff(&out, argv[1], argv[2], argv[3], &err);
    if (status == 0 && fd_write_all(STDOUT_FILENO, out.data, out.length) < 0 && errno != EPIPE)
        status = error_set(&err, errno, "write the patch");
    /* Exit handlers, such as a sanitizer's leak check, need calls that the filter refuses. */
    _exit(status < 0 ? cli_fail(&err) : 0);
}
