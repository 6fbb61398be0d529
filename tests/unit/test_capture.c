/* Keeping the head and the tail of a stream. */
#include "unit.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/result/capture.h"

static json_t *captured(const char *text, uint64_t limit, size_t piece)
{
    struct capture capture = {.limit = limit};
    for (size_t at = 0, length = strlen(text); at < length; at += piece)
        capture_add(&capture, text + at, piece < length - at ? piece : length - at);
    json_t *stream = capture_to_json(&capture, true);
    capture_free(&capture);
    return stream;
}

TEST(any_limit_and_any_pieces_keep_both_ends)
{
    static const char text[] = "abcdefghijklmnopqrstuvwxyz";
    for (size_t limit = 0; limit < 30; limit++) {
        for (size_t piece = 1; piece < 30; piece++) {
            AUTO_JSON json_t *stream = captured(text, limit, piece);
            const char *kept = json_string_value(json_object_get(stream, "text"));
            size_t length = limit < 26 ? limit : 26, head = length / 2;
            assert_int_equal(strlen(kept), length);
            assert_memory_equal(kept, text, head);
            assert_string_equal(kept + head, text + 26 - (length - head));
            assert_int_equal(json_is_true(json_object_get(stream, "truncated")), limit < 26);
            assert_int_equal(json_integer_value(json_object_get(stream, "bytes")), 26);
        }
    }
}

TEST(a_cut_never_spoils_valid_text)
{
    static const char text[] = "a\u00e9\u20ac\U0001f600\u00e9\u20ac\U0001f600\U0001f600\u20ac\u00e9";
    for (size_t limit = 0; limit < sizeof text; limit++) {
        AUTO_JSON json_t *stream = captured(text, limit, 5);
        assert_null(json_object_get(stream, "base64"));
        assert_true(json_string_length(json_object_get(stream, "text")) + 6 >= limit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_limit_and_any_pieces_keep_both_ends),
        cmocka_unit_test(a_cut_never_spoils_valid_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
