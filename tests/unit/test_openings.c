/* Keys that the comparison of policies has never heard of. */
#include "unit.h"

#include "lib/base/text.h"
#include "lib/policy/values.h"
#include "programs/test/openings.h"

struct later {
    struct entry_list names;
    uint64_t size;
};

static const struct field later_fields[] = {
    {"names", &(const struct type){.kind = TYPE_LIST, .item = &type_path}, offsetof(struct later, names)},
    {"size", &type_count, offsetof(struct later, size)},
    {0},
};
static const struct field top_fields[] = {
    {"later", &(const struct type){.kind = TYPE_SECTION, .fields = later_fields}, 0},
    {0},
};
static const struct type top = {.kind = TYPE_SECTION, .fields = top_fields};

static void any_change_to_a_new_key_is_an_opening(void **state)
{
    (void)state;
    const struct later standard = {{(struct entry[]){{.text = "/kept"}, {.text = "/old"}}, 2}, 2};
    const struct later given = {{(struct entry[]){{.text = "/new"}, {.text = "/kept"}}, 2}, 1};
    AUTO_JSON json_t *none = openings_compare(&top, &standard, &standard, "/home");
    AUTO_JSON json_t *found = openings_compare(&top, &standard, &given, "/home");
    AUTO_BUFFER struct buffer text = {0};
    text_add_json_line(&text, found);
    assert_int_equal(json_array_size(none), 0);
    assert_string_equal(text.data, "[{\"key\":\"later.names\",\"change\":\"adds\",\"value\":\"/new\"},"
                                   "{\"key\":\"later.names\",\"change\":\"removes\",\"value\":\"/old\"},"
                                   "{\"key\":\"later.size\",\"change\":\"sets\",\"value\":\"1\"}]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_change_to_a_new_key_is_an_opening)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
