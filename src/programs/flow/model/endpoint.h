/*
 * The loopback endpoint through which a program calls models, in OpenAI's and Anthropic's HTTP APIs. It holds
 * the real keys and knows nothing of the ledger. One thread; the owner must ignore SIGPIPE.
 *
 * A request, with the keys of every object in order, and with no credential or volatile header:
 *   {"api": "openai" | "anthropic", "body": JSON | null, "headers": {...}, "method": "POST", "path": "..."}
 * A reply, with "body_base64" in place of "body" where that is not UTF-8:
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
/* One request. It stays valid until the owner answers or forwards it, even if the program is gone. */
struct model_call;

/* REQUEST lives as long as CALL. The owner decides now or on a later turn of the loop. */
typedef void model_requested(void *owner, struct model_call *call, json_t *request);

/*
 * The whole REPLY to a forwarded call, before the program can see its end; also if the program has hung up.
 * Unless IS_FINAL, it is a transient failure (a rate limit, a server error, a bad key, no connection, a
 * truncated stream), and must not become the step's answer. Return -1 if it could not be recorded: the
 * program then gets an error instead. The call is freed after the hook, and REPLY unless it is referenced.
 */
typedef int model_replied(void *context, json_t *reply, bool is_final);

/* Listens on 127.0.0.1. Takes the upstreams' addresses and keys from the environment. */
int model_endpoint_open(struct model_endpoint **out, struct event_base *base, model_requested *requested,
                        void *owner, struct error *err);
/* Drops the calls in progress, and calls no hook. Not from inside a hook. NULL is fine. */
void model_endpoint_close(struct model_endpoint *endpoint);

/* The program's environment, ended by NULL: the endpoint's addresses, its token, and no real key. */
char **model_endpoint_environment(const struct model_endpoint *endpoint, struct arena *arena);

/* After either of these, the owner must not use CALL again. */
void model_call_answer(struct model_call *call, const json_t *reply);
/* Calls REPLIED once, on a later turn of the loop. */
void model_call_forward(struct model_call *call, model_replied *replied, void *context);
