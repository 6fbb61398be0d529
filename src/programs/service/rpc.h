/* JSON-RPC 2.0: reading a request, checking its params, and answering it. See tooljail-protocol(7). */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/rpc/codes.h"

/* Where one request's answer goes. */
struct ticket {
    struct peer *peer;
    json_t *id;  /* NULL for a notification, which gets no answer */
    size_t size; /* of the request, in bytes */
};

enum param_kind {
    PARAM_TEXT,  /* a string with no NUL */
    PARAM_NAME,  /* the same, of 1 to 256 bytes */
    PARAM_BYTES, /* any string */
    PARAM_SWITCH,
    PARAM_COUNT,  /* a whole number that is not negative */
    PARAM_WORDS,  /* a list of one text or more */
    PARAM_TEXTS,  /* a map of texts */
    PARAM_VALUES, /* a map of texts and numbers */
};

struct param {
    const char *name;
    enum param_kind kind;
    bool required;
};

struct service;

struct method {
    const char *name;
    const struct param *params; /* ends with a NULL name */
    /* Answers TICKET, or holds it to answer later; or fails, with an rpc_code. */
    int (*take)(struct service *service, const struct ticket *ticket, json_t *params, struct error *err);
    bool is_approval; /* a person's yes, which needs --allow-approve */
};

/* Takes one line from PEER. */
void rpc_receive(struct service *service, struct peer *peer, const char *line, size_t length);

/* A copy that outlasts `take`, and keeps a half-closed connection open until it is released. */
struct ticket rpc_hold(const struct ticket *ticket);
void rpc_release(struct ticket *ticket);

/* Each frees its last argument. DATA may be NULL. */
void rpc_answer(const struct ticket *ticket, json_t *result);
void rpc_refuse(const struct ticket *ticket, const struct error *err, json_t *data);
void rpc_notify(const struct ticket *ticket, json_t *event);

/* The string that is the member NAME of OBJECT, or NULL. */
const char *rpc_string(const json_t *object, const char *name);
