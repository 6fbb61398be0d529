/* What one staged call changed, as a file and as JSON. */
#include "sandbox/staging/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    RECORD_VERSION = 1,
    LISTED_LIMIT = 5000
};

static const char *const kinds[] = {"added", "modified", "deleted"};

/* A name is any bytes, and JSON is text: so %XX for all but printable ASCII. */
static json_t *encode(const char *bytes)
{
    AUTO_BUFFER struct buffer text = {0};
    for (const unsigned char *c = (const unsigned char *)bytes; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '%')
            buffer_printf(&text, "%%%02X", *c);
        else
            buffer_add(&text, c, 1);
    }
    return json_string(buffer_text(&text));
}

static const char *decode(struct arena *arena, const char *text)
{
    char *bytes = arena_copy(arena, text), *out = bytes;
    for (; *text; text++) {
        bool escaped = text[0] == '%' && text[1] && text[2];
        *out++ = (char)(escaped ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        text += escaped ? 2 : 0;
    }
    *out = '\0';
    return bytes;
}

static json_t *side_to_json(const struct kept_directory *directory, enum side side)
{
    return json_pack("[iII]", directory->mode[side], (json_int_t)directory->time[side].tv_sec,
                     (json_int_t)directory->time[side].tv_nsec);
}

static json_t *paths_to_json(const struct string_list *paths)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(rows, encode(paths->items[i]));
    return rows;
}

static json_t *retimed_to_json(const struct record *record)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < record->retimed.count; i++) {
        const struct timespec *time = record->retimed.items[i].time;
        json_array_append_new(rows, json_pack("[oIIII]", encode(record->retimed.items[i].path),
                                              (json_int_t)time[0].tv_sec, (json_int_t)time[0].tv_nsec,
                                              (json_int_t)time[1].tv_sec, (json_int_t)time[1].tv_nsec));
    }
    return rows;
}

static json_t *to_json(const struct record *record)
{
    json_t *swaps = json_array(), *directories = json_array(), *changes = json_array();
    json_t *fingerprints = json_array();
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        json_array_append_new(swaps, json_pack("[obbI]", encode(swap->path), swap->present[SIDE_OLD],
                                               swap->present[SIDE_NEW], (json_int_t)swap->old_inode));
    }
    for (size_t i = 0; i < record->directories.count; i++) {
        const struct kept_directory *item = &record->directories.items[i];
        json_array_append_new(directories,
                              json_pack("[ooo]", encode(item->path), side_to_json(item, SIDE_OLD),
                                        side_to_json(item, SIDE_NEW)));
    }
    for (size_t i = 0; i < record->changes.count; i++)
        json_array_append_new(
            changes, json_pack("[oi]", encode(record->changes.items[i].path), record->changes.items[i].kind));
    for (size_t i = 0; i < record->fingerprints.count; i++)
        json_array_append_new(fingerprints, json_pack("[os]", encode(record->fingerprints.items[i].path),
                                                      record->fingerprints.items[i].text));
    return json_pack("{si so sI so s[II] so so so so so so so sb}", "version", RECORD_VERSION, "workdir",
                     encode(record->workdir), "workdir_inode", (json_int_t)record->workdir_inode, "command",
                     encode(record->command), "began", (json_int_t)record->began.tv_sec,
                     (json_int_t)record->began.tv_nsec, "swaps", swaps, "directories", directories, "changes",
                     changes, "fingerprints", fingerprints, "conflicts", paths_to_json(&record->conflicts),
                     "retimed", retimed_to_json(record), "built", paths_to_json(&record->built), "due",
                     record->is_due);
}

int record_write(const struct record *record, int stage, struct error *err)
{
    AUTO_JSON json_t *json = to_json(record);
    AUTO_FD int fd = openat(stage, RECORD_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || text_write_json_line(fd, json) < 0 || fsync(fd) < 0 || fsync(stage) < 0)
        return error_set(err, errno, "write " RECORD_FILE);
    return 0;
}

/* A commit acts on these paths, and assumes that they are clean. A listed directory has a trailing slash. */
static bool is_clean(const char *path)
{
    char clean[PATH_MAX];
    if (path[0] != '/' || snprintf(clean, sizeof clean, "%s", path) >= PATH_MAX)
        return false;
    path_clean(clean);
    size_t length = strlen(clean);
    return strncmp(path, clean, length) == 0 &&
           (!path[length] || (length > 1 && strcmp(path + length, "/") == 0));
}

/* Each reads one row, and returns whether it had the right shape. */

static bool read_path(const char **out, struct record *record, const json_t *text)
{
    *out = json_is_string(text) ? decode(&record->arena, json_string_value(text)) : "";
    return is_clean(*out);
}

static bool read_swap(struct record *record, json_t *row)
{
    struct swap swap;
    json_t *path;
    int old, new;
    json_int_t inode;
    if (json_unpack(row, "[obbI!]", &path, &old, &new, &inode) < 0 || !read_path(&swap.path, record, path))
        return false;
    LIST_ADD(&record->arena, &record->swaps, (struct swap){swap.path, {old, new}, (ino_t)inode, false});
    return true;
}

static bool read_directory(struct record *record, json_t *row)
{
    struct kept_directory directory;
    for (size_t side = 0; side < 2; side++) {
        int mode;
        json_int_t seconds, nanoseconds;
        if (json_unpack(json_array_get(row, side + 1), "[iII!]", &mode, &seconds, &nanoseconds) < 0)
            return false;
        directory.mode[side] = (mode_t)mode;
        directory.time[side] = (struct timespec){seconds, nanoseconds};
    }
    if (!read_path(&directory.path, record, json_array_get(row, 0)))
        return false;
    LIST_ADD(&record->arena, &record->directories, directory);
    return true;
}

static bool read_change(struct record *record, json_t *row)
{
    const char *path;
    json_t *text;
    int kind;
    if (json_unpack(row, "[oi!]", &text, &kind) < 0 || !read_path(&path, record, text) ||
        (size_t)kind >= COUNT(kinds))
        return false;
    LIST_ADD(&record->arena, &record->changes, (struct listed_change){path, (unsigned)kind});
    return true;
}

static bool read_fingerprint(struct record *record, json_t *row)
{
    const char *path, *digest;
    json_t *text;
    if (json_unpack(row, "[os!]", &text, &digest) < 0 || !read_path(&path, record, text))
        return false;
    LIST_ADD(&record->arena, &record->fingerprints,
             (struct fingerprint){path, arena_copy(&record->arena, digest)});
    return true;
}

static bool read_retimed(struct record *record, json_t *row)
{
    const char *path;
    json_t *text;
    json_int_t old[2], new[2];
    if (json_unpack(row, "[oIIII!]", &text, &old[0], &old[1], &new[0], &new[1]) < 0 ||
        !read_path(&path, record, text))
        return false;
    LIST_ADD(&record->arena, &record->retimed,
             (struct retimed_file){path, {{old[0], old[1]}, {new[0], new[1]}}});
    return true;
}

static bool read_paths(struct string_list *out, struct record *record, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *path;
        if (!read_path(&path, record, json_array_get(rows, i)))
            return false;
        LIST_ADD(&record->arena, out, path);
    }
    return json_is_array(rows);
}

static bool from_json(struct record *record, json_t *json)
{
    static const struct {
        const char *key;
        bool (*read)(struct record *, json_t *);
        bool is_optional;
    } lists[] = {{"swaps", read_swap, false},
                 {"directories", read_directory, false},
                 {"changes", read_change, false},
                 {"fingerprints", read_fingerprint, false},
                 {"retimed", read_retimed, true}};
    const char *command;
    json_int_t inode, seconds, nanoseconds;
    if (json_unpack(json, "{sI ss s[II!]}", "workdir_inode", &inode, "command", &command, "began", &seconds,
                    &nanoseconds) < 0)
        return false;
    record->workdir_inode = (ino_t)inode;
    record->command = decode(&record->arena, command);
    record->began = (struct timespec){seconds, nanoseconds};
    record->is_due = json_is_true(json_object_get(json, "due"));
    for (size_t i = 0; i < COUNT(lists); i++) {
        json_t *rows = json_object_get(json, lists[i].key);
        if (!json_is_array(rows) && (rows || !lists[i].is_optional))
            return false;
        for (size_t j = 0; j < json_array_size(rows); j++)
            if (!lists[i].read(record, json_array_get(rows, j)))
                return false;
    }
    const json_t *built = json_object_get(json, "built"); /* optional, as "retimed" is */
    return read_paths(&record->conflicts, record, json_object_get(json, "conflicts")) &&
           (!built || read_paths(&record->built, record, built)) &&
           read_path(&record->workdir, record, json_object_get(json, "workdir"));
}

int record_read(struct record *out, int stage, struct error *err)
{
    AUTO_FD int fd = openat(stage, RECORD_FILE, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || buffer_read(&text, fd, SIZE_MAX) < 0)
        return error_set(err, errno, "read " RECORD_FILE);
    AUTO_JSON json_t *json = json_loadb(buffer_text(&text), text.length, JSON_REJECT_DUPLICATES, NULL);
    json_int_t version = json_integer_value(json_object_get(json, "version"));
    if (version > RECORD_VERSION)
        return error_set(err, 0, "a newer tooljail wrote it (format %lld); use that one", version);
    if (version == RECORD_VERSION && from_json(out, json))
        return 0;
    return error_set(err, 0,
                     RECORD_FILE
                     " is damaged; remove the change's directory from changes/ in the state directory");
}

bool record_has_path(const struct record *record, const char *path)
{
    return fingerprints_find(&record->fingerprints, path) || fingerprints_find(&record->old_files, path);
}

static json_t *relative(const char *path)
{
    return text_json(path[1] ? path + 1 : "./");
}

json_t *record_to_changes(const struct record *record, const char *id, const char *state,
                          const struct string_list *conflicts)
{
    json_t *files = json_array();
    for (size_t i = 0; i < record->changes.count && i < LISTED_LIMIT; i++) {
        const struct listed_change *change = &record->changes.items[i];
        json_array_append_new(
            files, json_pack("{so ss}", "path", relative(change->path), "kind", kinds[change->kind]));
    }
    json_t *changes = json_pack("{ss ss so}", "id", id, "state", state, "files", files);
    if (record->changes.count > LISTED_LIMIT)
        json_object_set_new(changes, "files_omitted",
                            json_integer((json_int_t)(record->changes.count - LISTED_LIMIT)));
    if (conflicts && conflicts->count) {
        json_t *paths = json_array();
        for (size_t i = 0; i < conflicts->count && i < LISTED_LIMIT; i++)
            json_array_append_new(paths, relative(conflicts->items[i]));
        json_object_set_new(changes, "conflicts", paths);
    }
    return changes;
}
