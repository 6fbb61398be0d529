/* YAML and JSON to a tree, and back: forms, positions and limits. */
#include "unit.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/document.h"

static void describe(struct buffer *out, const struct node *node)
{
    if (node->kind == NODE_SCALAR)
        buffer_add_text(out, node->text);
    else
        buffer_add_text(out, node->kind == NODE_LIST ? "[" : "{");
    for (size_t i = 0; i < node->count; i++) {
        buffer_add_text(out, i ? " " : "");
        if (node->items[i].key)
            buffer_printf(out, "%s=", node->items[i].key->text);
        describe(out, node->items[i].value);
    }
    buffer_add_text(out, node->kind == NODE_SCALAR ? "" : node->kind == NODE_LIST ? "]" : "}");
}

/* EXPECTED is part of the error, or with ACCEPTED the start of the tree's description. */
static void assert_outcome(const char *bytes, size_t length, bool accepted, const char *expected)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer tree = {0};
    const struct node *root;
    struct error err = {0};
    if (document_parse(&root, &arena, "f", bytes, length, &err) == 0)
        describe(&tree, root);
    if (accepted ? err.message[0] || strncmp(buffer_text(&tree), expected, strlen(expected)) != 0
                 : !strstr(err.message, expected))
        fail_msg("expected \"%s\", got \"%.200s%s\"", expected, buffer_text(&tree), err.message);
}

static void assert_reads(const char *text, const char *expected)
{
    assert_outcome(text, strlen(text), true, expected);
}

static void assert_refused(const char *text, const char *expected)
{
    assert_outcome(text, strlen(text), false, expected);
}

static const char *repeat(struct arena *arena, const char *text, size_t times)
{
    char *all = arena_alloc(arena, strlen(text) * times + 1), *end = all;
    while (times--)
        end = stpcpy(end, text);
    return all;
}

TEST(every_way_of_saving_reads_alike)
{
    static const char *const forms[] = {
        "a:\n  - x/y\n  - 1\n",      "a:\r\n  - x/y\r\n  - 1\r\n",
        "\357\273\277a: [x/y, 1]",   "%YAML 1.2\n--- # comment\na: ['x/y', !!str 1]\n...\n",
        "---\na: [x/y, 1]\n---\n",   "{\n\t\"a\": [\n\t\t\"x\\/y\",\n\t\t1\n\t]\n}\n",
        "{\"a\":[\"x\\u002fy\",1]}",
    };
    for (size_t i = 0; i < COUNT(forms); i++)
        assert_reads(forms[i], "{a=[x/y 1]}");
    assert_outcome("\377\376a\0:\0 \0b\0", 10, true, "{a=b}");
    assert_outcome("\376\377\0a\0:\0 \0b", 10, true, "{a=b}");
}

TEST(json_surrogate_pairs_are_one_character)
{
    assert_reads("[\"\\ud83d\\uDE00!\", \"\\\\ud83d\\\\ude00\"]", "[\xf0\x9f\x98\x80! \\ud83d\\ude00]");
    assert_reads("\xef\xbb\xbf[\"\\ud83d\\ude00\"]", "[\xf0\x9f\x98\x80]");
    assert_reads("['\\ud83d\\ude00']", "[\\ud83d\\ude00]");
    assert_refused("[\"\\ud83d\"]", "invalid Unicode");
    assert_refused("{\"a\":\"\\ud83d\\ude00\",\"a\":1}", "f:1:21: repeated key");
}

TEST(aliases_and_merge_keys_are_resolved)
{
    assert_reads("[&a [x], *a, &a y, *a]", "[[x] [x] y y]");
    assert_reads("[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {<<: [*a, *b], x: 3}]",
                 "[{x=1 y=1} {y=2 z=2} {x=3 y=1 z=2}]");
    assert_reads("{'<<': 1}", "{<<=1}");
    assert_refused("{<<: 1}", "takes a map");
    assert_refused("&a [*a]", "f:1:5: no anchor '&a'");
}

TEST(only_an_unquoted_null_is_null)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *root;
    struct error err;
    const char *text = "a:\nb: null\nc: 'null'\nd: []";
    assert_int_equal(document_parse(&root, &arena, "f", text, strlen(text), &err), 0);
    assert_true(node_is_null(node_get(root, "a")) && node_is_null(node_get(root, "b")));
    assert_false(node_is_null(node_get(root, "c")) || node_is_null(node_get(root, "d")));
    assert_int_equal(document_parse(&root, &arena, "f", "", 0, &err), 0);
    assert_true(node_is_null(root));
}

TEST(errors_give_the_place_and_the_fix)
{
    static const char *const cases[][2] = {
        {"a: 1\nb: 2\na: 3", "f:3:1: repeated key 'a', first given at 1:1"},
        {"a: 1\n---\nb: 2", "f:2:1: a second document"},
        {"a: [*.example.org]", "f:1:5: this is not plain text in YAML; put quotes"},
        {"a:\n- **/x", "f:2:3: this is not plain text in YAML; put quotes"},
        {"a: *secret", "put quotes"},
        {"a: !negated", "f:1:4: the tag '!negated' is not supported"},
        {"a: !!set {}", "is not supported"},
        {"a: [::1]", "put quotes"},
        {"[a]: 1", "a key must be a string"},
        {"a:\n\tb: 1", "indent with spaces"},
        {"a: [b\nc: 1", "starts at 1:4"},
        {"a: \"b\\0c\"", "f:1:4: a string cannot hold a NUL"},
        {"a: 1\n\xc3\xa9: \xff", "f:2:4: invalid leading UTF-8 octet"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
    assert_outcome("a: b\0c", 6, false, "f:1:5: control characters");
}

TEST(each_limit_is_exact)
{
    AUTO_ARENA struct arena a = {0};
    assert_reads(repeat(&a, "x", DOCUMENT_MAX_BYTES), "xxx");
    assert_refused(repeat(&a, "x", DOCUMENT_MAX_BYTES + 1), "f: larger than 1 MiB");
    assert_reads(arena_printf(&a, "%sx%s", repeat(&a, "[", 32), repeat(&a, "]", 32)), "[[[");
    assert_refused(repeat(&a, "[", DOCUMENT_MAX_BYTES), "f:1:33: nested deeper than 32 levels");
    assert_reads(arena_printf(&a, "[%s]", repeat(&a, "x,", DOCUMENT_MAX_NODES - 1)), "[x x");
    assert_refused(arena_printf(&a, "[%s]", repeat(&a, "x,", DOCUMENT_MAX_NODES)), "more than 100000 nodes");
    assert_refused(repeat(&a, "%TAG !a! b\n", 101), "more than 100 %TAG");
}

TEST(aliases_count_as_what_they_stand_for)
{
    AUTO_ARENA struct arena a = {0};
    AUTO_BUFFER struct buffer bomb = {0};
    buffer_add_text(&bomb, "- &0 [x, x]\n");
    for (int i = 1; i < 30; i++)
        buffer_printf(&bomb, "- &%d [*%d, *%d]\n", i, i - 1, i - 1);
    assert_refused(bomb.data, "more than 100000 nodes");

    const char *deep = arena_printf(&a, "&a %s%s", repeat(&a, "[", 30), repeat(&a, "]", 30));
    assert_reads(arena_printf(&a, "[%s, &b x, [*a], [[[*b]]]]", deep), "[[[");
    assert_refused(arena_printf(&a, "[%s, [[*a]]]", deep), "deeper than 32");
    assert_refused(arena_printf(&a, "[&a %s, %s]", repeat(&a, "x", 1 << 19), repeat(&a, "*a,", 8)),
                   "more than 4 MiB of text");
}

TEST(written_yaml_quotes_what_a_reader_could_mistake)
{
    AUTO_JSON json_t *value = json_pack("{s:[sssssss], s:f}", "a", "/a.b", "10m", "off", "1.10", "", "*",
                                        "\x1b\xe2\x80\xae", "<<", 0.1);
    AUTO_BUFFER struct buffer yaml = {0};
    struct error err;
    assert_int_equal(document_write(&yaml, value, &err), 0);
    assert_string_equal(yaml.data, "a:\n- /a.b\n- 10m\n- \"off\"\n- \"1.10\"\n- \"\"\n- \"*\"\n"
                                   "- \"\\e\\u202E\"\n\"<<\": 0.1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_reads_alike),
        cmocka_unit_test(json_surrogate_pairs_are_one_character),
        cmocka_unit_test(aliases_and_merge_keys_are_resolved),
        cmocka_unit_test(only_an_unquoted_null_is_null),
        cmocka_unit_test(errors_give_the_place_and_the_fix),
        cmocka_unit_test(each_limit_is_exact),
        cmocka_unit_test(aliases_count_as_what_they_stand_for),
        cmocka_unit_test(written_yaml_quotes_what_a_reader_could_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
