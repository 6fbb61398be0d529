/* Formats counts, times and commands for display. */
#include "programs/flow/views/format.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"

const char *format_count(struct arena *arena, uint64_t count, const char *noun)
{
    return arena_printf(arena, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *format_duration(struct arena *arena, uint64_t ms)
{
    static const struct {
        uint64_t ms;
        const char *name;
    } units[] = {{86400000, "days"}, {3600000, "h"}, {60000, "min"}, {1000, "s"}};
    for (size_t i = 0; i < COUNT(units); i++)
        if (ms >= units[i].ms)
            return arena_printf(arena, "%.1f %s", (double)ms / (double)units[i].ms, units[i].name);
    return arena_printf(arena, "%" PRIu64 " ms", ms);
}

const char *format_time(struct arena *arena, uint64_t unix_ms)
{
    char stamp[TIMESTAMP_SIZE];
    clock_format(stamp, unix_ms);
    return arena_printf(arena, "%.10s %.8s UTC", stamp, stamp + strlen("2026-01-05T"));
}

const char *format_command(struct arena *arena, const json_t *argv)
{
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(argv, i));
        buffer_add_text(&line, i ? " " : "");
        text_add_shell_word(&line, word ? word : "");
    }
    return arena_copy(arena, buffer_text(&line));
}

size_t format_fit(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

const char *format_clip(struct arena *arena, const char *text, size_t limit)
{
    size_t line = strcspn(text, "\n"), length = format_fit(text, line < limit ? line : limit);
    return text[length] ? arena_printf(arena, "%.*s…", (int)length, text) : text;
}
