/*
 * Keeps credentials out of a recording. Pure.
 *
 * A marker takes a credential's place. Where a replay must tell two values apart, as two tokens for two
 * pages, the marker ends in 32 bits of the value's hash. A password's never does, since it could be guessed
 * from that.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

/* TEXT is a URL, a form, or a header's value that may hold URLs. */
const char *redact_url(struct arena *arena, const char *text);
const char *redact_request_header(struct arena *arena, const char *name, const char *value);
/* What a replay needs of it stays, such as a cookie's name and attributes. */
const char *redact_response_header(struct arena *arena, const char *name, const char *value);
/* Appends BODY, without the credentials in it if it is JSON or a form. TYPE is its Content-Type, or NULL. */
void redact_request_body(struct buffer *out, const struct buffer *body, const char *type);
/* Whether GIVEN is the URL that a recording has as RECORDED, with markers or without. */
bool redact_url_matches(const char *recorded, const char *given);
