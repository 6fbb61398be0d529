/* Checks a request's params against its method's table. */
#pragma once

#include "lib/base/member.h"

enum {
    RPC_NAME_MAX = 256
};

enum rpc_param_kind {
    PARAM_TEXT,  /* a string with no NUL */
    PARAM_NAME,  /* the same, of 1 to RPC_NAME_MAX bytes */
    PARAM_BYTES, /* any string */
    PARAM_SWITCH,
    PARAM_COUNT,  /* a whole number that is not negative */
    PARAM_WORDS,  /* an array of one text or more */
    PARAM_TEXTS,  /* an object of texts */
    PARAM_VALUES, /* an object of texts and numbers */
    PARAM_ANY,
};

/* A table ends with a NULL name. Unlisted params are refused, unless that last row's kind is PARAM_ANY. */
struct rpc_param {
    const char *name;
    enum rpc_param_kind kind;
    bool required;
};

/* Whether VALUE is a PARAM_TEXT. A NUL would make the C string differ from the JSON that is recorded. */
bool rpc_is_text(const json_t *value);
/* Moves the members of GIVEN that are not null to PARAMS, in TABLE's order. Fails with an rpc_code. */
int rpc_check_params(json_t *params, json_t *given, const char *method, const struct rpc_param *table,
                     struct error *err);
/* Appends the string param PLAIN, or the base64 param ENCODED. PLAIN may be NULL. Fails with an rpc_code. */
int rpc_decode_param(struct buffer *out, const json_t *params, const char *plain, const char *encoded,
                     struct error *err);
