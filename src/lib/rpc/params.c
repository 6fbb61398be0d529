/* Checks a request's params against its method's table. */
#include "lib/rpc/params.h"

#include "lib/policy/spelling.h"
#include "lib/rpc/codes.h"

enum {
    MAP_MAX_MEMBERS = 1024
};

bool rpc_is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_words(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!rpc_is_text(json_array_get(value, i)))
            return false;
    return json_array_size(value) > 0;
}

static bool is_map(json_t *value, bool numbers)
{
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!rpc_is_text(json_object_iter_value(at)) &&
            !(numbers && json_is_number(json_object_iter_value(at))))
            return false;
    return json_is_object(value) && json_object_size(value) <= MAP_MAX_MEMBERS;
}

/* What VALUE should have been, or NULL if it is of that KIND. */
static const char *mismatch(json_t *value, enum rpc_param_kind kind)
{
    size_t length = json_string_length(value);
    bool is_name = rpc_is_text(value) && length && length <= RPC_NAME_MAX;
    switch (kind) {
    case PARAM_TEXT:
        return rpc_is_text(value) ? NULL : "a string with no NUL";
    case PARAM_NAME:
        return is_name ? NULL : "a string of 1 to 256 bytes with no NUL";
    case PARAM_BYTES:
        return json_is_string(value) ? NULL : "a string";
    case PARAM_SWITCH:
        return json_is_boolean(value) ? NULL : "true or false";
    case PARAM_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0 ? NULL : "a whole number, 0 or more";
    case PARAM_WORDS:
        return is_words(value) ? NULL : "an array of one string or more, with no NUL";
    case PARAM_TEXTS:
        return is_map(value, false) ? NULL : "an object of up to 1024 strings with no NUL";
    case PARAM_VALUES:
        return is_map(value, true) ? NULL : "an object of strings and numbers";
    case PARAM_ANY:
        break;
    }
    return NULL;
}

int rpc_check_params(json_t *params, json_t *given, const char *method, const struct rpc_param *table,
                     struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list names = {0};
    if (given && !json_is_object(given) && !json_is_null(given) &&
        !(json_is_array(given) && !json_array_size(given)))
        return rpc_error(err, RPC_INVALID_PARAMS, "params must be an object");
    const struct rpc_param *param = table;
    for (; param->name; param++) {
        json_t *value = json_object_get(given, param->name);
        LIST_ADD(&arena, &names, param->name);
        if (value && !json_is_null(value)) {
            const char *expected = mismatch(value, param->kind);
            if (expected)
                return rpc_error(err, RPC_INVALID_PARAMS, "%s: expected %s", param->name, expected);
            json_object_set(params, param->name, value);
        } else if (param->required) {
            return rpc_error(err, RPC_INVALID_PARAMS, "%s needs the param '%s'", method, param->name);
        }
        json_object_del(given, param->name);
    }
    const char *unlisted = json_object_iter_key(json_object_iter(given));
    if (unlisted && param->kind != PARAM_ANY) {
        error_format(err, 0, "%s has no param '%.80s'", method, unlisted);
        if (names.count)
            spelling_suggest(err, unlisted, &names);
        return rpc_classify(err, RPC_INVALID_PARAMS);
    }
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        if (!json_is_null(json_object_iter_value(at)))
            json_object_set(params, json_object_iter_key(at), json_object_iter_value(at));
    return 0;
}

int rpc_decode_param(struct buffer *out, const json_t *params, const char *plain, const char *encoded,
                     struct error *err)
{
    const json_t *text = json_object_get(params, plain);
    if (text && member_string(params, encoded))
        return rpc_error(err, RPC_INVALID_PARAMS, "give %s or %s, not both", plain, encoded);
    if (text)
        buffer_add(out, json_string_value(text), json_string_length(text));
    else if (!text_decode_base64(out, member_text(params, encoded)))
        return rpc_error(err, RPC_INVALID_PARAMS, "%s is not padded base64", encoded);
    return 0;
}
