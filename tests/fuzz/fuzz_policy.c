/* Policies: what loads is exported as JSON and as YAML, and each loads to the same policy. */
#include "fuzz.h"

#include "documents.h"
#include "lib/base/text.h"
#include "lib/policy/document.h"
#include "lib/policy/policy.h"

static int load(json_t **exported, const char *bytes, size_t length, struct error *err)
{
    struct policy_request request = {
        .names = {(const char *[]){DOCUMENTS_FIRST}, 1}, .home = "/home/ada", .cwd = "/"};
    __attribute__((cleanup(policy_free))) struct policy policy;
    documents_set(bytes, length);
    if (policy_load(&policy, &request, err) < 0)
        return -1;
    *exported = policy_to_json(&policy);
    CHECK(*exported);
    return 0;
}

static void check_loads_to(const struct buffer *text, const char *line)
{
    AUTO_JSON json_t *again = NULL;
    AUTO_BUFFER struct buffer second = {0};
    struct error err;
    if (load(&again, text->data, text->length, &err) < 0)
        fuzz_fail("%s, in:\n%s", err.message, text->data);
    text_add_json_line(&second, again);
    fuzz_check_same(line, second.data);
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_JSON json_t *exported = NULL;
    AUTO_BUFFER struct buffer json = {0}, yaml = {0};
    struct error err = {0};
    if (load(&exported, bytes, length, &err) < 0) {
        CHECK(err.message[0]);
        return false;
    }
    text_add_json_line(&json, exported);
    CHECK(document_write(&yaml, exported, &err) == 0);
    check_loads_to(&json, json.data);
    check_loads_to(&yaml, json.data);
    return true;
}
