/* A reply that a person wrote, to stand in for a model's. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/*
 * Makes a reply to REQUEST (see endpoint.h) from the BYTES of a user's file. They are a response body in
 * JSON, a reply as the ledger holds it, an event stream, or else the assistant's plain text. Whichever it is,
 * the reply streams if REQUEST does. It uses no tokens.
 */
int model_reply_from_file(json_t **out, const json_t *request, const char *bytes, size_t length,
                          struct error *err);
