/* An effective policy as the store keeps it. */
#include "programs/service/policy_record.h"

#include <sha2.h>

#include "lib/base/member.h"
#include "lib/base/text.h"
#include "sandbox/plan/credentials.h"

static bool looks_like_credential(const char *name, const char *value)
{
    AUTO_ARENA struct arena arena = {0};
    return credentials_named(name) || credentials_within(value) ||
           strcmp(credentials_strip_urls(&arena, value), value) != 0;
}

void policy_record_withhold(json_t *document, const json_t *requested)
{
    json_t *variables = json_object_get(json_object_get(document, "env"), "set");
    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at)) {
        const char *name = json_object_iter_key(at);
        if (json_object_get(requested, name) || looks_like_credential(name, member_text(variables, name)))
            json_object_iter_set_new(variables, at, json_string("[withheld]"));
    }
}

void policy_record_export(struct buffer *line, char sha256[POLICY_SHA256_SIZE], json_t *document,
                          const json_t *requested)
{
    policy_record_withhold(document, requested);
    text_add_json_line(line, document);
    SHA256Data((const uint8_t *)line->data, line->length, sha256);
}
