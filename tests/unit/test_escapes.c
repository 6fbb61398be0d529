/* What a terminal gets of a tool's output, whole and a byte at a time. */
#include "unit.h"

#include <string.h>

#include "lib/base/memory.h"
#include "sandbox/supervisor/escape_filter.h"

#define UNKNOWN "\xef\xbf\xbd"

/* Returns what was taken out. */
static struct escape_removals assert_shows(const char *given, const char *expected)
{
    struct escape_filter whole = {0}, cut = {0};
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    escape_filter_add(&whole, &first, given, strlen(given));
    escape_filter_end(&whole, &first);
    for (const char *at = given; *at; at++)
        escape_filter_add(&cut, &second, at, 1);
    escape_filter_end(&cut, &second);
    assert_string_equal(buffer_text(&first), expected);
    assert_string_equal(buffer_text(&second), expected);
    return cut.removed;
}

TEST(ordinary_output_is_unchanged)
{
    static const char *const cases[] = {
        "plain\ttext\r\n\a\b",
        "\xc3\x9d \xe2\x9c\x9d \xf0\x9f\x98\x9b, and Latin-1: \xe9\xc2",
        "\033[1;31mred\033[0m \033[38;5;12mblue\033[m\033[K \033[4:3;38:2::1:2:3mcurly\033[00m",
        "\033[2A\033[2K\033[?25l\033[?2026hspin\033[?2026l\033[?25h\033[6n\033[>c\033[2 q",
        "\033(0lqk\033(B\033)0\016x\017",
        "\033]0;title \xe2\x9c\x9c\a\033]8;;https://a.test/\033\\link\033]8;;\033\\\033]11;?\a\033]4;1;?\a",
        "\033P+q544e\033\\\033P$q q\033\\\033kwindow\033\\\033[22;0;0t",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(assert_shows(cases[i], cases[i]).others, 0);
}

TEST(no_form_of_the_clipboards_sequence_gets_through)
{
    static const char *const cases[] = {
        "a\033]52;c;eA==\ab",
        "a\033]52;c;?\033\\b",
        "a\033]5522;type=read\033\\b",
        "a\033]1337;Copy=:eA==\ab",
        "a\033Ptmux;\033\033]52;c;eA==\a\033\\b",
        "a\033P\033]52;c;eA\033\\\033P==\a\033\\b",
        "a\033]0;title\033]52;c;eA==\ab",
        "a\033\033[1\033]52;c;eA==\ab",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(assert_shows(cases[i], "ab").clipboard, 1);
    assert_int_equal(assert_shows("\x9d"
                                  "52;c;eA==\x9c",
                                  UNKNOWN "52;c;eA==" UNKNOWN)
                         .others,
                     1);
    assert_int_equal(assert_shows("\xc2\x9d"
                                  "52;c;eA==\a",
                                  UNKNOWN "52;c;eA==\a")
                         .others,
                     1);
    assert_shows("\xc0\x9b]52;\xe0\x80\x9b]52;", "\xc0" UNKNOWN "]52;\xe0" UNKNOWN UNKNOWN "]52;");
    assert_shows("\xc2\033[5i\x9d", "\xc2" UNKNOWN);
    assert_shows("\033\r]52;c;eA==\a", "\r");
}

TEST(what_is_not_listed_is_taken_out_and_counted)
{
    static const char *const cases[] = {
        "\033]052;c;eA==\a",
        "\033]11;#000\a",
        "\033]10;?;#000\a",
        "\033]50;font\a",
        "\033[5i",
        "\033[?2l",
        "\033[?7;38h",
        "\033[?4294967303l",
        "\033[21t",
        "\033[1$}",
        "\033[1;1;1;1;1;1*y",
        "\033%@",
        "\033n",
        "\033_Gt=t;eA==\033\\",
        "\033P$q;ls\033\\",
        "\033]0;a\001b\a",
        "\033]0;no end",
        "\033Xno end",
        "\033[8",
        "\033[1\030",
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(assert_shows(cases[i], "").others, 1);
    AUTO_BUFFER struct buffer title = {0};
    buffer_printf(&title, "\033]0;%*s\a", ESCAPE_LIMIT, "");
    assert_int_equal(assert_shows(title.data, "").others, 1);
    assert_string_equal(assert_shows("\033^no end\nnext", "\nnext").sample, "\033^no end");
}

TEST(what_could_hide_later_text_is_undone_at_the_end)
{
    static const char *const cases[][2] = {
        {"\033[8m", "\033[0m"},
        {"\033[38;5;0m", "\033[0m"},
        {"\033[12m\033[m", "\033[10m\033[0m"},
        {"\033(0", "\033(B"},
        {"\033)0\016", "\017"},
        {"\033[8m\0337\033[m\0338", "\033(B\017\033[0m"},
        {"\033[?7l", "\033[?7h"},
        {"\033[?25;2026h", "\033[?2026l"},
        {"\033[1;2r", "\0337\033[r\0338\033(B\017\033[0m"},
        {"\033[?1049h", "\033[?1049l\033(B\017\033[0m"},
        {"\033]4;7;#000\a", "\033]104\a"},
        {"\033]8;;https://b.test/\a", "\033]8;;\033\\"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUFFER struct buffer expected = {0};
        buffer_printf(&expected, "%s%s", cases[i][0], cases[i][1]);
        assert_shows(cases[i][0], expected.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_output_is_unchanged),
        cmocka_unit_test(no_form_of_the_clipboards_sequence_gets_through),
        cmocka_unit_test(what_is_not_listed_is_taken_out_and_counted),
        cmocka_unit_test(what_could_hide_later_text_is_undone_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
