/* An exact replacement in a file's bytes, in memory. */
#include "programs/service/file/replace.h"

#include <string.h>

#include "programs/service/file/protocol.h"

/* The first WANTED in TEXT that starts at FROM or later, or NULL. */
static const char *find(struct byte_span text, const char *from, struct byte_span wanted)
{
    return memmem(from, text.length - (size_t)(from - text.data), wanted.data, wanted.length);
}

static bool has(struct byte_span text, const char *wanted)
{
    return find(text, text.data, (struct byte_span){wanted, strlen(wanted)}) != NULL;
}

static bool is_bare_lf(struct byte_span text, size_t index)
{
    return text.data[index] == '\n' && (index == 0 || text.data[index - 1] != '\r');
}

static bool has_bare_lf(struct byte_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if (is_bare_lf(text, i))
            return true;
    return false;
}

static struct byte_span with_crlf(struct buffer *out, struct byte_span text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (is_bare_lf(text, i))
            buffer_add_text(out, "\r");
        buffer_add(out, &text.data[i], 1);
    }
    return (struct byte_span){buffer_text(out), out->length};
}

static bool means_crlf(struct byte_span file, struct byte_span old)
{
    return !has(old, "\r") && has(file, "\r\n") && (!has_bare_lf(file) || !find(file, file.data, old));
}

static size_t line_of(struct byte_span file, const char *match)
{
    size_t line = 1;
    for (const char *c = file.data; c < match; c++)
        line += *c == '\n';
    return line;
}

/* Two places that overlap are two as well: either could be meant. */
static int check_matches(struct byte_span file, const struct replacement *replacement, struct error *err)
{
    const char *first = find(file, file.data, replacement->old);
    if (!first && has(replacement->old, "\xef\xbf\xbd"))
        return error_set(
            err, 0,
            "the old text is not in the file; its U+FFFD may stand for a byte that is not UTF-8, "
            "so choose a text that stops short of it");
    if (!first)
        return error_set(err, 0,
                         "the old text is not in the file; read the file again, and copy the text exactly, "
                         "with its white space");
    const char *second = find(file, first + 1, replacement->old);
    if (second && !replacement->all)
        return error_set(err, 0,
                         "the old text is in the file more than once, first at lines %zu and %zu; add text "
                         "around it to make it unique, or set replace_all",
                         line_of(file, first), line_of(file, second));
    return 0;
}

int replace_bytes(struct buffer *out, size_t *count, struct byte_span file,
                  const struct replacement *replacement, struct error *err)
{
    AUTO_BUFFER struct buffer old = {0}, new = {0};
    struct replacement effective = *replacement;
    if (means_crlf(file, effective.old)) {
        effective.old = with_crlf(&old, effective.old);
        effective.new = with_crlf(&new, effective.new);
    }
    if (check_matches(file, &effective, err) < 0)
        return -1;
    const char *rest = file.data;
    *count = 0;
    for (const char *match; out->length <= FILE_EDIT_MAX && (match = find(file, rest, effective.old));
         ++*count) {
        buffer_add(out, rest, (size_t)(match - rest));
        buffer_add(out, effective.new.data, effective.new.length);
        rest = match + effective.old.length;
    }
    buffer_add(out, rest, file.length - (size_t)(rest - file.data));
    if (out->length > FILE_EDIT_MAX)
        return error_set(err, 0, "the edit would make it larger than %d MiB; use a command",
                         FILE_EDIT_MAX >> 20);
    return 0;
}
