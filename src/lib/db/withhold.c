/* Takes what may be a secret out of a call's params. */
#include "lib/db/withhold.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

/* `base64` is the file of put_file, which its tool reads as stdin, after any `old_base64`. */
static const char *const inputs[] = {"stdin", "stdin_base64", "base64", "old_base64"};

bool withhold_is_marker(const json_t *value)
{
    return json_object_size(value) == 1 && json_object_get(value, "withheld");
}

json_t *withhold_value(json_t *value, withhold_digest *digest, const void *owner)
{
    if (!value || withhold_is_marker(value) || (json_is_string(value) && !json_string_length(value)))
        return json_incref(value);
    return json_pack("{so}", "withheld", digest ? digest(owner, value) : json_true());
}

json_t *withhold_values(json_t *map, withhold_digest *digest, const void *owner)
{
    /* A flow records a request before the service has checked its shape. */
    if (!json_is_object(map))
        return withhold_value(map, digest, owner);
    json_t *kept = json_object();
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        json_object_setn_new(kept, json_object_iter_key(at), json_object_iter_key_len(at),
                             withhold_value(json_object_iter_value(at), digest, owner));
    return kept;
}

/* Setting a member to NULL does nothing, so an absent one stays absent. */
json_t *withhold_params(json_t *params, withhold_digest *digest, const void *owner)
{
    json_t *kept = json_copy(params);
    for (size_t i = 0; i < COUNT(inputs); i++)
        json_object_set_new(kept, inputs[i],
                            withhold_value(json_object_get(params, inputs[i]), digest, owner));
    json_object_set_new(kept, "env", withhold_values(json_object_get(params, "env"), digest, owner));
    json_object_set_new(kept, "caller_env",
                        withhold_values(json_object_get(params, "caller_env"), NULL, NULL));
    return kept;
}

bool withhold_finds_input(json_t *params)
{
    AUTO_JSON json_t *compared = json_copy(params);
    json_object_del(compared, "caller_env");
    AUTO_JSON json_t *kept = withhold_params(compared, NULL, NULL);
    return params && !json_equal(kept, compared);
}
