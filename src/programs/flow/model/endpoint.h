/*
 * The loopback endpoint through which a program calls models, in OpenAI's and Anthropic's HTTP APIs. It holds
 * the real keys and knows nothing of the ledger. One thread; the owner must ignore SIGPIPE.
 *
 * A request, with the keys of every object in order, and with no credential or volatile header:
 *   {"api": "openai" | "anthropic", "body": JSON | null, "headers": {...}, "method": "POST", "path":
 * "/responses"} A reply, with "body_base64" in place of "body" where that is not UTF-8:
 *   {"status": 200, "content_type": "...", "body": "TEXT", "usage": {"input_tokens": N, "output_tokens": N}}
 * Strings in both may hold NUL, so read them back with JSON_ALLOW_NUL. See also content.h and substitute.h.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>
#include <stdbool.h>

#include "lib/base/memory.h"

enum {
    MODEL_REQUEST_MAX = 32 << 20,
    MODEL_REPLY_MAX = 64 << 20,
    MODEL_CALLS_MAX = 256, /* in progress at once */
};

struct model_endpoint;
/* One request. It stays valid until the owner answers, refuses or forwards it, even if the program is gone.
 */
struct model_call;

/* REQUEST lives as long as CALL. The owner decides now or on a later turn of the loop. */
typedef void model_requested(void *owner, struct model_call *call, json_t *request);

/*
 * The whole REPLY to a forwarded call, before the program can see its end; also if the program has hung up.
 * Unless LASTING, it tells of a failure that may pass (a rate limit, a server error, a bad key, no
 * connection, a stream that broke off), and must not become the step's answer. Return -1 if it could not be
 * recorded: the program then gets an error instead. Neither outlives the hook, but REPLY may be given a
 * reference.
 */
typedef int model_replied(void *context, json_t *reply, bool lasting);

/* Listens on 127.0.0.1. Takes the upstreams' addresses and keys from ENVIRONMENT, which is like `environ`. */
int model_endpoint_open(struct model_endpoint **out, struct event_base *base, char *const *environment,
                        model_requested *requested, void *owner, struct error *err);
/* Drops the calls in progress, and calls no hook. Not from inside a hook. NULL is fine. */
void model_endpoint_close(struct model_endpoint *endpoint);

/* ENVIRONMENT as the program gets it, ended by NULL: the endpoint's addresses, its token, and no real key. */
char **model_endpoint_environment(const struct model_endpoint *endpoint, struct arena *arena,
                                  char *const *environment);

/* Each of these three takes CALL out of the owner's hands. */
void model_call_answer(struct model_call *call, const json_t *reply);
/* An error in the API's own form, which SDKs raise at once and do not retry. */
void model_call_refuse(struct model_call *call, const char *reason);
/* Calls REPLIED once, on a later turn of the loop. */
void model_call_forward(struct model_call *call, model_replied *replied, void *context);
