/* Reads the members of JSON objects. OBJECT may be any value, or NULL. */
#pragma once

#include <stdint.h>

#include "lib/base/text.h"

/* The string at KEY, or NULL. */
const char *member_string(const json_t *object, const char *key);
/* The string at KEY, or "". */
const char *member_text(const json_t *object, const char *key);
bool member_is(const json_t *object, const char *key, const char *text);
bool member_is_true(const json_t *object, const char *key);
/* The integer at KEY, or 0. */
uint64_t member_count(const json_t *object, const char *key);
/* Appends the exact bytes of an object that has `base64`, or else `text`. */
void member_add_bytes(struct buffer *out, const json_t *object);
/* The same for a result's stream, with a line where its middle was left out. */
void member_add_marked_bytes(struct buffer *out, const json_t *stream);
/* Makes such an object: `text`, and `base64` too where BYTES are not UTF-8. */
json_t *member_pack_bytes(const char *bytes, size_t length);
/* For an object that serves as a hash table: makes it if it is NULL. KEY may be any bytes. Takes VALUE. */
void member_put(json_t **object, const char *key, json_t *value);
