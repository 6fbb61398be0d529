/* A run of bytes that is read from its front, for the readers of HTTP. */
#pragma once

#include "lib/base/memory.h"

/* What any server splits a request line at. Python's takes the last six, too. */
#define SPAN_BLANKS " \t\v\f\r\n\x1c\x1d\x1e\x1f\x85\xa0"

struct span {
    const char *at;
    size_t length;
};

bool span_starts_in(struct span text, const char *set);
/* Whether TEXT is WORD, in any case. */
bool span_is(struct span text, const char *word);
struct span span_trim(struct span text, const char *set);
/* Decodes each %XX but %00, which would end the string. */
const char *span_unescape(struct arena *arena, struct span text);

/* Each of these takes from the front of TEXT. */
struct span span_take(struct span *text, size_t length);
struct span span_take_while(struct span *text, const char *set);
struct span span_take_until(struct span *text, const char *set);
/* The characters of a method, or of a header's name. */
struct span span_take_token(struct span *text);
/* WORD, in any case, if it is there. */
bool span_take_word(struct span *text, const char *word);
/* Returns whether the line is complete. OUT has no line end. */
bool span_take_line(struct span *out, struct span *text);
