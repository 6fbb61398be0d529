/* Untrusted bytes as text: for JSON, for a terminal, and for a command that a person may paste. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A JSON string of BYTES, with U+FFFD for each byte that is not UTF-8. *EXACT (optional): all were. */
json_t *text_json_n(const char *bytes, size_t length, bool *exact);
/* The same for a string; NULL gives null. */
json_t *text_json(const char *text);
/* The length of the incomplete UTF-8 character at the end of BYTES, or 0. */
size_t text_unfinished(const char *bytes, size_t length);
json_t *text_base64(const char *bytes, size_t length);
/* Appends the decoded TEXT. False, with nothing appended, unless it is padded base64; spaces may occur. */
bool text_decode_base64(struct buffer *out, const char *text);
/* Appends VALUE and a newline. All but printable ASCII is escaped, so the line is safe on a terminal. */
void text_add_json_line(struct buffer *out, const json_t *value);
/* The same, but no number is rounded to 12 digits, so that 4.1 shows as 4.0999999999999996. */
void text_add_exact_json_line(struct buffer *out, const json_t *value);
/* Writes that line to FD, in pieces where it is long, so that it is never in memory whole. Sets errno. */
int text_write_json_line(int fd, const json_t *value);
/* Parses the JSON that a child wrote to the file FD, from its start. NULL if it is incomplete. */
json_t *text_read_json_file(int fd);

/* The length of the UTF-8 byte order mark that BYTES start with, or 0. */
static inline size_t text_bom_length(const char *bytes, size_t length)
{
    return length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* As json_loadb, past a byte order mark, which jansson refuses. Inline, for the build's own programs. */
static inline json_t *text_parse_json_file(const char *bytes, size_t length, size_t flags,
                                           json_error_t *error)
{
    size_t skipped = text_bom_length(bytes, length);
    return json_loadb(bytes + skipped, length - skipped, flags, error);
}

/* Appends TEXT with \xNN for control characters, direction marks and bytes that are not UTF-8. */
void text_add_printable(struct buffer *out, const char *text);
/* Appends TEXT as one word for a POSIX shell. */
void text_add_shell_word(struct buffer *out, const char *text);
/* The same word, as a string in ARENA. */
const char *text_shell_word(struct arena *arena, const char *text);
