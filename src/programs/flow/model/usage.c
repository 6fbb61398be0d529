/* The tokens that a model call used. */
#include "programs/flow/model/content.h"

#include "programs/flow/model/stream.h"

enum {
    BYTES_PER_TOKEN = 4,
    TOKENS_MAX = 1 << 30, /* so that no sum of counts overflows */
};

static int64_t count(const json_t *usage, const char *key)
{
    double value = json_number_value(json_object_get(usage, key));
    if (value < 0)
        return 0;
    return value > TOKENS_MAX ? TOKENS_MAX : (int64_t)value;
}

static int64_t estimate(const json_t *value)
{
    return (int64_t)json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) / BYTES_PER_TOKEN;
}

void model_reply_count(json_t *reply, const json_t *request)
{
    /* Fetching a stored response shows its usage again, but uses nothing. */
    if (!member_is(request, "method", "POST") || json_integer_value(json_object_get(reply, "status")) >= 300)
        return;
    AUTO_JSON json_t *body = stream_to_json(reply);
    const json_t *usage = json_object_get(body, "usage");
    int64_t input = count(usage, "prompt_tokens"), output = count(usage, "completion_tokens");
    if (!input && !output) {
        input = count(usage, "input_tokens") + count(usage, "cache_creation_input_tokens") +
                count(usage, "cache_read_input_tokens");
        output = count(usage, "output_tokens");
    }
    /* A chat stream reports usage only if asked to, and the token budget must apply even if it was not. */
    bool estimated = !json_is_object(usage) && message_dialect(request) != DIALECT_OTHER;
    if (estimated) {
        input = estimate(json_object_get(request, "body"));
        output = estimate(body);
    }
    json_object_set_new(reply, "usage",
                        json_pack("{s:I, s:I, s:o*}", "input_tokens", (json_int_t)input, "output_tokens",
                                  (json_int_t)output, "estimated", estimated ? json_true() : NULL));
}
