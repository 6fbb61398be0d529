/* Paths, patterns, lists and untrusted text. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/bisect.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

TEST(paths_are_cleaned)
{
    static const char *const cases[][2] = {
        {"/", "/"},
        {"//a//b/", "/a/b"},
        {"/a/./b/.", "/a/b"},
        {"/a/../..", "/"},
        {"/a/b/../c", "/a/c"},
        {"/../a", "/a"},
        {"/a/.../..b", "/a/.../..b"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char path[64];
        snprintf(path, sizeof path, "%s", cases[i][0]);
        path_clean(path);
        assert_string_equal(path, cases[i][1]);
    }
}

TEST(a_sibling_with_the_same_prefix_is_not_within)
{
    assert_true(path_within("/a/b", "/a"));
    assert_true(path_within("/a", "/a"));
    assert_true(path_within("/a", "/"));
    assert_false(path_within("/ab", "/a"));
    assert_true(path_compare("/a/z", "/a-b") < 0);
}

TEST(patterns_match_by_name)
{
    assert_true(glob_match("/a/*.key", "/a/.x.key"));
    assert_false(glob_match("/a/*.key", "/a/b/x.key"));
    assert_true(glob_match("**/.env", ".env"));
    assert_true(glob_match("**/b/**/c", "a/b/b/x/c"));
    assert_true(glob_match("/a/**", "/a"));
    assert_true(glob_match("/a/**", "/a/b/c"));
    assert_false(glob_match("/a", "/a/b"));
    assert_true(glob_match_tree("/a", "/a/b"));
    assert_true(glob_match_tree("**/b", "/a/b/c"));
    assert_false(glob_match_tree("/a/b", "/a"));
}

TEST(an_escaped_name_matches_only_itself)
{
    AUTO_ARENA struct arena arena = {0};
    const char *pattern = glob_escape(&arena, "/a[1]/*\\");
    assert_true(glob_match(pattern, "/a[1]/*\\"));
    assert_false(glob_match(pattern, "/a1/x\\"));
}

TEST(a_list_keeps_its_items_as_it_grows)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list list = {0};
    for (int i = 0; i < 1000; i++)
        LIST_ADD(&arena, &list, arena_printf(&arena, "%d", i));
    assert_int_equal(list.count, 1000);
    assert_string_equal(list.items[7], "7");
    assert_string_equal(list.items[999], "999");
}

TEST(control_characters_are_escaped_for_a_terminal)
{
    AUTO_BUFFER struct buffer out = {0};
    text_add_printable(&out, "\x1b[2J\n\xc2\x9b\xff caf\xc3\xa9 \xe2\x80\x8f");
    assert_string_equal(out.data, "\\x1b[2J\\x0a\\xc2\\x9b\\xff caf\xc3\xa9 \\xe2\\x80\\x8f");
}

TEST(any_bytes_make_a_line_of_ascii_json)
{
    static const char bytes[] = "a\0\x7f\xc3\xa9\xed\xa0\x80\xf4\x90\x80\x80\xc3";
    bool exact = true;
    AUTO_JSON json_t *value = json_pack("[o]", text_json_n(bytes, sizeof bytes - 1, &exact));
    AUTO_BUFFER struct buffer out = {0};
    text_add_json_line(&out, value);
    assert_false(exact);
    assert_string_equal(out.data, "[\"a\\u0000\\u007F\\u00E9"
                                  "\\uFFFD\\uFFFD\\uFFFD\\uFFFD\\uFFFD\\uFFFD\\uFFFD\\uFFFD\"]\n");
}

TEST(a_shell_word_cannot_end_its_quotes)
{
    AUTO_BUFFER struct buffer out = {0};
    text_add_shell_word(&out, "/plain/path");
    text_add_shell_word(&out, "a'; $(b)");
    assert_string_equal(out.data, "/plain/path'a'\\''; $(b)'");
}

TEST(only_padded_base64_is_decoded)
{
    AUTO_BUFFER struct buffer out = {0};
    assert_true(text_decode_base64(&out, "YQBi\r\nYw=="));
    assert_false(text_decode_base64(&out, "YQ"));
    assert_false(text_decode_base64(&out, "YQ==YQ=="));
    assert_true(text_decode_base64(&out, ""));
    assert_int_equal(out.length, 4);
    assert_memory_equal(out.data, "a\0bc", 4);
}

static int compare_characters(const void *key, const void *item)
{
    return *(const char *)key - *(const char *)item;
}

TEST(bisect_finds_the_first_item_not_before_the_key)
{
    assert_int_equal(bisect_left("a", "bddf", 4, 1, compare_characters), 0);
    assert_int_equal(bisect_left("d", "bddf", 4, 1, compare_characters), 1);
    assert_int_equal(bisect_left("e", "bddf", 4, 1, compare_characters), 3);
    assert_int_equal(bisect_left("g", "bddf", 4, 1, compare_characters), 4);
    assert_int_equal(bisect_left("a", NULL, 0, 1, compare_characters), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_cleaned),
        cmocka_unit_test(a_sibling_with_the_same_prefix_is_not_within),
        cmocka_unit_test(patterns_match_by_name),
        cmocka_unit_test(an_escaped_name_matches_only_itself),
        cmocka_unit_test(a_list_keeps_its_items_as_it_grows),
        cmocka_unit_test(bisect_finds_the_first_item_not_before_the_key),
        cmocka_unit_test(control_characters_are_escaped_for_a_terminal),
        cmocka_unit_test(any_bytes_make_a_line_of_ascii_json),
        cmocka_unit_test(a_shell_word_cannot_end_its_quotes),
        cmocka_unit_test(only_padded_base64_is_decoded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
