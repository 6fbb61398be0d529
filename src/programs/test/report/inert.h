/*
 * A record's strings as one line that no terminal, XML parser or CI runner acts on.
 *
 * One duty stays with the caller: such text never starts a line, where "::" or "ok" would mean something.
 */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/text.h"

/* BYTES with \xNN for controls, for what XML cannot hold, and for the bracket of a CI runner's command. */
const char *inert_bytes(struct arena *arena, const char *bytes, size_t length);
const char *inert_text(struct arena *arena, const char *text);
/* "" unless the value is a string. */
const char *inert_value(struct arena *arena, const json_t *value);
const char *inert_field(struct arena *arena, const json_t *object, const char *key);

/* Appends TEXT with ESCAPE for the bracket of each "##[" or "##word[": runners obey those anywhere. */
void inert_add_defused(struct buffer *out, const char *text, const char *escape);
/* Appends TEXT with REPLACEMENTS[N] for each SPECIAL[N]. */
void inert_add_escaped(struct buffer *out, const char *text, const char *special,
                       const char *const *replacements);
