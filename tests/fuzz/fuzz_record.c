/* A stage's record: no path in it climbs or has an empty name, and it is written as it was read. */
#include "fuzz.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../e2e/helpers/wrap.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "sandbox/staging/record.h"

WRAP(openat64);

/* A stage here is a file in memory, which stands for its own record. */
int wrap_openat64(int stage, const char *path, int flags, ...)
{
    (void)path, (void)flags;
    return lseek(stage, 0, SEEK_SET) < 0 ? -1 : dup(stage);
}

static void check_path(const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *closed = arena_printf(&arena, "%s/", path);
    CHECK(path[0] == '/' && !strstr(path, "//") && !strstr(closed, "/./") && !strstr(closed, "/../"));
}

/* Reads the record of STAGE, and writes it to the empty stage COPY. */
static bool copy_record(int stage, int copy)
{
    struct record record = {0};
    struct error err;
    bool taken = record_read(&record, stage, &err) == 0;
    if (taken) {
        check_path(record.workdir);
        for (size_t i = 0; i < record.swaps.count; i++)
            check_path(record.swaps.items[i].path);
        for (size_t i = 0; i < record.directories.count; i++)
            check_path(record.directories.items[i].path);
        AUTO_JSON json_t *changes = record_to_changes(&record, "id", "pending", &record.conflicts);
        CHECK(json_array_size(json_object_get(changes, "files")) == record.changes.count);
        CHECK(record_write(&record, copy, &err) == 0);
    }
    arena_free(&record.arena);
    return taken;
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_FD int given = fd_from_bytes("given", bytes, length);
    AUTO_FD int first = fd_from_bytes("first", "", 0), second = fd_from_bytes("second", "", 0);
    if (!copy_record(given, first))
        return false;
    CHECK(copy_record(first, second));
    AUTO_JSON json_t *once = text_read_json_file(first), *twice = text_read_json_file(second);
    CHECK(json_equal(once, twice));
    return true;
}
