/* Decides whether an HTTP request at the endpoint is a model call, and gives it its JSON form. */
#pragma once

#include <event2/http.h>
#include <jansson.h>

#include "programs/flow/model/upstream.h"

#define REQUEST_WRONG_TOKEN                                                                                  \
    "this is not the run's token; take the key from OPENAI_API_KEY or ANTHROPIC_API_KEY"

/* Whether TOKEN is a word of HEAD, which is a request's line and headers. */
bool request_has_token(const char *head, size_t length, const char *token);
/* Returns 0, or else the HTTP status with which to refuse it, for the reason in ERR. */
int request_accept(json_t **out, const struct upstream **upstream, struct evhttp_request *http,
                   const struct upstreams *upstreams, const char *token, struct error *err);
/* Adds a line for each of the program's headers that goes on to the server. */
void request_list_headers(struct string_list *out, struct arena *arena, struct evhttp_request *http);
