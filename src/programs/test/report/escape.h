/*
 * Escapes a record's strings into one line that no terminal, XML parser or CI runner acts on.
 *
 * The caller must not start a line with such text, where "::" or "ok" would mean something.
 */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/text.h"

/* BYTES with \xNN for controls, for what XML cannot hold, and for the bracket of a CI runner's command. */
const char *escape_bytes(struct arena *arena, const char *bytes, size_t length);
const char *escape_text(struct arena *arena, const char *text);
/* "" unless the value is a string. */
const char *escape_value(struct arena *arena, const json_t *value);
const char *escape_field(struct arena *arena, const json_t *object, const char *key);

/* Appends TEXT with ESCAPE for the bracket of each "##[" or "##word[": runners obey those anywhere. */
void escape_ci_commands(struct buffer *out, const char *text, const char *escape);
/* Appends TEXT with REPLACEMENTS[N] for each SPECIAL[N]. */
void escape_characters(struct buffer *out, const char *text, const char *special,
                       const char *const *replacements);
