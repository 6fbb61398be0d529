/* The file LEDGER.runs/ID/RUN.STEP.request, where ID is the run that RUN is, or descends from. */
#include "programs/flow/pending_request.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "programs/flow/waits.h"

static const char *path_of(struct arena *arena, const char *ledger, const json_t *record)
{
    const char *run = member_text(record, "run");
    return arena_printf(arena, "%s.runs/%s/%s.%" PRIu64 ".request", ledger, waits_root(arena, run), run,
                        member_count(record, "step"));
}

int pending_request_save(const char *ledger, const json_t *record, const json_t *whole, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_of(&arena, ledger, record);
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0 || text_write_json_line(file, whole) < 0)
        return error_set(err, errno, "write %s", path);
    return 0;
}

json_t *pending_request_load(const char *ledger, const json_t *record)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int file = open(path_of(&arena, ledger, record), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return file < 0 ? NULL : text_read_json_file(file);
}

void pending_request_remove(const char *ledger, const json_t *record)
{
    AUTO_ARENA struct arena arena = {0};
    unlink(path_of(&arena, ledger, record));
}
