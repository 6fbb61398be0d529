/* tooljail-diff STATE ID patch|stat|rest: the body of `tooljail diff`. */
#include <errno.h>
#include <fcntl.h>
#include <git2.h>
#include <sha2.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "lib/cmdline/cli.h"
#include "lib/result/result.h"
#include "lib/rpc/wire.h"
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
struct place {
    int root;
    size_t skipped; /* of each path: the swap's own, or the slot's */
    struct file_list files;
};

struct differ {
    struct stage *stage;
    int workdir;
    struct buffer patch, notes, stat;
    struct string_list superseded; /* of a commit: where the workdir no longer has what it put there */
    off_t largest;                 /* of the files in the patch */
    struct patch_size total;
    size_t count;
    json_t *rest; /* if that is wanted in place of the patch */
    size_t rest_bytes;
};

static int read_version(struct version *out, const struct place *place, const struct file *file,
                        struct error *err)
{
    char target[PATH_MAX];
    out->mode =
        file && (S_ISREG(file->status.st_mode) || S_ISLNK(file->status.st_mode)) ? file->status.st_mode : 0;
    if (!out->mode)
        return 0;
    AUTO_FD int fd = files_open(place->root, file->path, S_ISLNK(out->mode) ? O_PATH : O_RDONLY);
    ssize_t length = fd < 0               ? -1
                     : S_ISLNK(out->mode) ? readlinkat(fd, "", target, sizeof target)
                                          : buffer_read(&out->bytes, fd, LARGEST_FILE);
    if (length < 0)
        return error_set(err, errno, "read");
    buffer_add(&out->bytes, target, (size_t)length);
    return 0;
}

static void add_note(struct differ *differ, const char *why, const char *path)
{
    buffer_printf(&differ->notes, "# not in this patch, %s: ", why);
    patch_add_name(&differ->notes, "", path);
    buffer_add_text(&differ->notes, "\n");
}

/* git apply refuses a whole patch for one .git, or a name that means it elsewhere. A reader wants those
 * shown. */
static bool is_gits_own(const char *path, bool for_reading)
{
    for (const char *name = path; name; name = strpbrk(name, "/\\") ? strpbrk(name, "/\\") + 1 : NULL) {
        size_t length = !strncasecmp(name, ".git", 4) ? 4 : !strncasecmp(name, "git~1", 5) ? 5 : 0;
        if (for_reading ? strncmp(name, ".git/", 5) == 0
                        : length && strchr("/\\:", name[length + strspn(name + length, ". ")]))
            return true;
    }
    return false;
}

/* Returns whether the patch should have the file all the same. */
static bool add_notes(struct differ *differ, const char *path, const struct file *files[2])
{
    mode_t old = files[0] ? files[0]->status.st_mode : 0, new = files[1] ? files[1]->status.st_mode : 0;
    AUTO_ARENA struct arena arena = {0};
    const char *why = NULL;
    if (is_gits_own(path, isatty(STDOUT_FILENO)))
        why = "as it is git's own";
    else if ((old && files[0]->status.st_size > LARGEST_FILE) ||
             (new &&files[1]->status.st_size > LARGEST_FILE))
        why = "as it is over 256 MiB";
    else if ((old && files[0]->status.st_size > differ->largest) ||
             (new &&files[1]->status.st_size > differ->largest))
        why = "as it is among the largest of over 1 GiB of files";
    for (size_t i = 0; i < differ->superseded.count && !why; i++)
        if (path_within(path_join(&arena, "/", path), differ->superseded.items[i]))
            why = "as it has changed again since";
    if (why)
        add_note(differ, why, path);
    else if (old && !S_ISREG(old) && !S_ISLNK(old) && !S_ISDIR(old))
        add_note(differ, "the removal of a special file", path);
    if (new && !S_ISLNK(new) && (S_ISREG(old) ? (old ^ new) & 07666 : new &S_IWOTH))
        add_note(differ, arena_printf(&arena, "the mode %o", new &ALLPERMS), path);
    return !why;
}

static size_t count_lines(const struct buffer *bytes)
{
    size_t lines = 0;
    for (size_t i = 0; i < bytes->length; i++)
        lines += bytes->data[i] == '\n';
    return lines;
}

static int add_file(struct differ *differ, const char *path, const struct place places[2],
                    const struct file *files[2], struct error *err)
{
    struct version versions[2] = {{0}, {0}};
    struct patch_size size = {0};
    if (!add_notes(differ, path, files))
        return 0;
    bool failed = read_version(&versions[0], &places[0], files[0], err) < 0 ||
                  read_version(&versions[1], &places[1], files[1], err) < 0;
    bool too_long = count_lines(&versions[0].bytes) + count_lines(&versions[1].bytes) > MOST_LINES;
    failed = failed || (!too_long && patch_add(&differ->patch, &size, path, versions, err) < 0);
    buffer_free(&versions[0].bytes);
    buffer_free(&versions[1].bytes);
    if (failed)
        return error_context(err, "%s", path);
    if (too_long) {
        add_note(differ, "as it has over 16 million lines", path);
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
    json_t *entry = json_pack("{so ss si}", "path", wire_bytes(path, strlen(path)), "side",
                              side == SIDE_OLD ? "old" : "new", "mode", (int)mode);
    json_array_append_new(differ->rest, entry);
    return entry;
}

/* What it takes, beside the patch, to take back one side's FILE. */
static int add_to_rest(struct differ *differ, const char *path, enum side side, const struct place *place,
                       const struct file *file, struct error *err)
{
    mode_t mode = file->status.st_mode;
    bool has_contents = !S_ISDIR(mode) && is_gits_own(path, false);
    if (!has_contents) {
        if (S_ISDIR(mode) || (S_ISREG(mode) && side == SIDE_OLD))
            add_entry(differ, path, side, mode);
        return 0;
    }
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return error_set(err, 0, "%s is a special file", path);
    differ->rest_bytes += side == SIDE_OLD ? (size_t)file->status.st_size : 0;
    if (differ->rest_bytes > LARGEST_REST)
        return error_set(err, 0, "it replaced over 8 MiB of git's own files");
    struct version version = {0};
    char digest[SHA256_DIGEST_STRING_LENGTH];
    int status = read_version(&version, place, file, err);
    const char *bytes = buffer_text(&version.bytes);
    json_object_set_new(add_entry(differ, path, side, mode), side == SIDE_OLD ? "base64" : "sha256",
                        side == SIDE_OLD
                            ? text_base64(bytes, version.bytes.length)
                            : json_string(SHA256Data((const uint8_t *)bytes, version.bytes.length, digest)));
    buffer_free(&version.bytes);
    return status < 0 ? error_context(err, "%s", path) : 0;
}

static int list_swap(struct place places[2], struct arena *arena, const struct differ *differ, size_t index,
                     struct error *err)
{
    const struct swap *swap = &differ->stage->record.swaps.items[index];
    enum side in_workdir = differ->stage->phase == PHASE_COMMITTED ? SIDE_NEW : SIDE_OLD;
    for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
        const char *top = side == in_workdir ? swap->path : stage_slot(arena, side, index);
        places[side] =
            (struct place){side == in_workdir ? differ->workdir : differ->stage->directory, strlen(top), {0}};
        if (files_list(&places[side].files, arena, places[side].root, top, err) < 0)
            return -1;
        struct file_list *files = &places[side].files;
        if (!swap->present[side] && files->count == 1 && placeholder_has_mark(&files->items[0].status))
            files->count = 0;
    }
    return 0;
}

/* Adds the size of each file that would be read to SUMS[n], for the least n at which it is within 2^n. */
static int weigh_swap(uint64_t sums[], const struct differ *differ, size_t index, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *top = differ->stage->record.swaps.items[index].path + 1;
    bool for_reading = !differ->rest && isatty(STDOUT_FILENO);
    struct place places[2];
    if (list_swap(places, &arena, differ, index, err) < 0)
        return -1;
    for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
        for (size_t i = 0; i < places[side].files.count; i++) {
            const struct file *file = &places[side].files.items[i];
            const char *path = arena_printf(&arena, "%s%s", top, file->path + places[side].skipped);
            /* Of git's own files `rest` has the contents, and of all others the patch. */
            if (S_ISDIR(file->status.st_mode) || file->status.st_size > LARGEST_FILE ||
                is_gits_own(path, for_reading) != (differ->rest != NULL))
                continue;
            size_t bits = 0;
            while (file->status.st_size > (off_t)1 << bits)
                bits++;
            sums[bits] += (uint64_t)file->status.st_size;
        }
    }
    return 0;
}

/* The largest files give way, so that a tool cannot push a small change out of sight with padding. */
static int choose_largest(struct differ *differ, struct error *err)
{
    uint64_t sums[LARGEST_FILE_BITS + 1] = {0}, total = 0;
    for (size_t i = 0; i < differ->stage->record.swaps.count; i++)
        if (weigh_swap(sums, differ, i, err) < 0)
            return -1;
    for (size_t bits = 0; bits < COUNT(sums); bits++) {
        total += sums[bits];
        if (total <= LARGEST_TOTAL)
            differ->largest = (off_t)1 << bits;
    }
    return differ->rest && total > LARGEST_TOTAL
               ? error_set(err, 0,
                           "it has over 1 GiB of git's own files; tooljail undo or discard can take it back")
               : 0;
}

static int add_swap(struct differ *differ, size_t index, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct swap *swap = &differ->stage->record.swaps.items[index];
    struct place places[2];
    if (list_swap(places, &arena, differ, index, err) < 0)
        return -1;
    /* A swap with a directory on one side has none on the other, so only the tops can pair up. */
    const struct file *tops[2];
    for (size_t side = 0; side < 2; side++)
        tops[side] = places[side].files.count && !S_ISDIR(places[side].files.items[0].status.st_mode)
                         ? places[side].files.items
                         : NULL;
    if (tops[0] && tops[1] && !differ->rest)
        return add_file(differ, swap->path + 1, places, tops, err);
    for (enum side side = SIDE_OLD; side <= SIDE_NEW; side++) {
        for (size_t i = 0; i < places[side].files.count; i++) {
            const struct file *files[2] = {NULL, NULL}, *file = files[side] = &places[side].files.items[i];
            const char *path =
                arena_printf(&arena, "%s%s", swap->path + 1, file->path + places[side].skipped);
            if (S_ISDIR(file->status.st_mode) && side == SIDE_NEW && file->status.st_mode & S_IWOTH)
                add_note(differ, "that anyone may write to it", path);
            if (differ->rest
                    ? add_to_rest(differ, path, side, &places[side], file, err) < 0
                    : !S_ISDIR(file->status.st_mode) && add_file(differ, path, places, files, err) < 0)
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
            add_note(differ, "as it is a directory", path[1] ? path + 1 : "./");
    }
    for (size_t i = 0; i < record->directories.count; i++) {
        const struct kept_directory *kept = &record->directories.items[i];
        if (kept->mode[SIDE_OLD] != kept->mode[SIDE_NEW])
            add_note(differ, arena_printf(&arena, "the mode %o", kept->mode[SIDE_NEW]),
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
        add_note(differ, "a conflict with a later change", conflicts.items[i] + 1);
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
static int make(struct buffer *out, const char *state, const char *id, const char *form, struct error *err)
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
    AUTO_JSON json_t *report = strcmp(form, "rest") == 0 ? json_pack("{s[]}", "rest") : NULL;
    struct differ differ = {.stage = &stage, .workdir = workdir, .rest = json_object_get(report, "rest")};
    int status = workdir < 0 || compare(&differ, err) < 0 ? error_context(err, "cannot show %s", id) : 0;
    buffer_add(out, differ.notes.data, report ? 0 : differ.notes.length);
    if (report)
        text_add_json_line(out, report);
    else if (strcmp(form, "stat") == 0)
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
        cli_say("this program is started by tooljail diff");
        return STATUS_REFUSED;
    }
    int status = git_libgit2_init() < 0 ? error_set(&err, 0, "libgit2 could not start")
                                        : make(&out, argv[1], argv[2], argv[3], &err);
    git_libgit2_shutdown();
    if (status == 0 && fd_write_all(STDOUT_FILENO, out.data, out.length) < 0 && errno != EPIPE)
        status = error_set(&err, errno, "write the patch");
    return status < 0 ? cli_fail(&err) : 0;
}
