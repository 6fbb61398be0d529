/* The servers behind the endpoint and their keys: read from the environment, and kept from the program. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

enum {
    UPSTREAM_COUNT = 2
};

struct model_api {
    const char *name;
    const char *prefix;           /* of its paths at the endpoint */
    const char *url_variables[4]; /* the SDK's own, then those of frameworks; ended by NULL */
    const char *default_url;
    const char *key_variable;
    const char *key_header;
    const char *bearer_variable; /* stands in for a missing key; or NULL */
};

struct upstream {
    const struct model_api *api;
    const char *url;        /* with no slash at the end */
    const char *credential; /* a whole header line, or NULL */
    bool needs_key;         /* it is the vendor's own server, and there is no key for it */
};

struct upstreams {
    struct upstream items[UPSTREAM_COUNT];
    struct string_list secrets;
    const char *ca_bundle; /* SSL_CERT_FILE, which libcurl does not read by itself; or NULL */
    int retries;
};

int upstreams_read(struct upstreams *out, struct arena *arena, struct error *err);
/* Our environment, for a program that is to call ORIGIN with TOKEN. */
char **upstreams_environment(const struct upstreams *upstreams, struct arena *arena, const char *origin,
                             const char *token);
/* Appends BYTES, a whole body or event from a server, with every real key redacted. */
void upstreams_add_redacted(struct buffer *out, const struct upstreams *upstreams, const char *bytes,
                            size_t length, bool is_error);
