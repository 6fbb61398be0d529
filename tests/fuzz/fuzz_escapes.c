/* A tool's output: what a terminal gets does not depend on the cuts, and has nothing more to take out. */
#include "fuzz.h"

#include <string.h>
#include <sys/param.h>

#include "sandbox/supervisor/escape_filter.h"

/* Returns how many sequences were taken out. */
static uint64_t filter_all(struct buffer *out, const char *bytes, size_t length, size_t step)
{
    struct escape_filter filter = {0};
    for (size_t at = 0; at < length; at += step)
        escape_filter_add(&filter, out, bytes + at, MIN(step, length - at));
    escape_filter_end(&filter, out);
    return filter.removed.clipboard + filter.removed.others;
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer whole = {0}, cut = {0}, again = {0};
    uint64_t removed = filter_all(&whole, bytes, length, length);
    const char *shown = buffer_text(&whole);
    CHECK(filter_all(&cut, bytes, length, 1) == removed);
    CHECK(cut.length == whole.length && memcmp(buffer_text(&cut), shown, whole.length) == 0);
    CHECK(!memmem(shown, whole.length, "\033]5", 3) && !memmem(shown, whole.length, "\xc2\x9d", 2));

    struct escape_filter second = {0};
    escape_filter_add(&second, &again, shown, whole.length);
    CHECK(second.removed.clipboard + second.removed.others == 0 && second.phase == ESCAPE_IN_TEXT);
    CHECK(
        !(second.terminal.changes & (TERMINAL_PEN | TERMINAL_MARGINS | TERMINAL_FROZEN | TERMINAL_PALETTE)));
    return removed == 0;
}
