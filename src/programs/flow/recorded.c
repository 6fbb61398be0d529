/* What the ledger keeps of a step's request. */
#include "programs/flow/recorded.h"

#include "lib/db/withhold.h"
#include "programs/flow/request_digest.h"

enum {
    DIGEST_DIGITS = 32
};

struct digester {
    const json_t *first;
    const struct record_key *key;
};

static json_t *digest_value(const void *owner, const json_t *value)
{
    const struct digester *digester = owner;
    AUTO_BUFFER struct buffer text = {0};
    char digest[RECORD_DIGEST_SIZE];
    request_add_canonical(&text, digester->first, value);
    record_key_digest(digest, digester->key, text.data, text.length);
    return json_stringn(digest, DIGEST_DIGITS);
}

/* In both model APIs, a request's body may carry credentials for remote MCP servers. */
static json_t *without_credentials(const json_t *servers)
{
    static const char *const tokens[] = {"authorization", "authorization_token"};
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(servers); i++) {
        json_t *server = json_copy(json_array_get(servers, i));
        for (size_t j = 0; j < COUNT(tokens); j++)
            json_object_set_new(server, tokens[j],
                                withhold_value(json_object_get(server, tokens[j]), NULL, NULL));
        json_object_set_new(server, "headers",
                            withhold_values(json_object_get(server, "headers"), NULL, NULL));
        json_array_append_new(kept, server);
    }
    return kept;
}

static json_t *recorded_model_request(json_t *request)
{
    static const char *const lists[] = {"tools", "mcp_servers"};
    json_t *kept = json_copy(request), *body = json_copy(json_object_get(request, "body"));
    for (size_t i = 0; i < COUNT(lists); i++)
        if (json_is_array(json_object_get(body, lists[i])))
            json_object_set_new(body, lists[i], without_credentials(json_object_get(body, lists[i])));
    json_object_set_new(kept, "body", body);
    return kept;
}

json_t *recorded_request(const json_t *first, const struct record_key *key, const char *type, json_t *request)
{
    if (strcmp(type, "model") == 0)
        return recorded_model_request(request);
    return withhold_params(request, key ? digest_value : NULL, &(struct digester){first, key});
}

/* The label is not valid JSON, so no withheld value can have this digest. */
json_t *recorded_key_id(const struct record_key *key)
{
    static const char label[] = "key id";
    char digest[RECORD_DIGEST_SIZE];
    record_key_digest(digest, key, label, strlen(label));
    return json_stringn(digest, DIGEST_DIGITS);
}
