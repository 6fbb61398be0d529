/* Sizes, durations and numbers. */
#include "unit.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/policy/quantity.h"

#define REFUSED UINT64_MAX

struct example {
    const char *text;
    uint64_t value;
};

static void assert_examples(int (*parse)(uint64_t *, const char *, struct error *),
                            const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value;
        struct error err;
        if ((parse(&value, examples[i].text, &err) < 0 ? REFUSED : value) != examples[i].value)
            fail_msg("'%s' is misread", examples[i].text);
    }
}

TEST(sizes_are_powers_of_1024)
{
    static const struct example examples[] = {
        {"512M", 512 << 20},
        {"512m", 512 << 20},
        {"512MB", 512 << 20},
        {"512Mi", 512 << 20},
        {"512 MiB", 512 << 20},
        {"1.5G", 3 << 29},
        {".5k", 512},
        {"2TiB", 2ULL << 40},
        {"010", 10},
        {"7B", 7},
        {"", REFUSED},
        {"M", REFUSED},
        {"-1", REFUSED},
        {"1.5", REFUSED},
        {"1,5G", REFUSED},
        {"1.2.3G", REFUSED},
        {"1.073741824E9", 1 << 30},
        {"1e+3", 1000},
        {"1e-3", REFUSED},
        {"99e18", REFUSED},
        {"0e9999999999", REFUSED},
        {"1024.0", 1024},
        {"0x10", REFUSED},
        {"1BB", REFUSED},
        {"1MiBs", REFUSED},
        {"1G 1M", REFUSED},
        {"16777216T", REFUSED},
        {"18446744073709551617", REFUSED},
    };
    assert_examples(quantity_parse_size, examples, COUNT(examples));
}

TEST(durations_add_up_from_the_largest_unit)
{
    static const struct example examples[] = {
        {"500ms", 500},      {"30", 30000},      {"0.25", 250},
        {"1m30s", 90000},    {"1m 30 s", 90000}, {"1.5h", 5400000},
        {"1d1ms", 86400001}, {"", REFUSED},      {"1m30", REFUSED},
        {"30s1m", REFUSED},  {"1s1s", REFUSED},  {"1:30", REFUSED},
        {"5min", REFUSED},   {"-5s", REFUSED},   {"9999999999999999999d", REFUSED},
    };
    assert_examples(quantity_parse_duration, examples, COUNT(examples));
}

static int parse_share_of_2000(uint64_t *part, const char *text, struct error *err)
{
    return quantity_parse_percentage(part, text, 2000, err);
}

TEST(numbers_are_decimal)
{
    static const struct example counts[] = {
        {"4096", 4096},     {"64.0", 64},    {"1.5", REFUSED},        {"4.000", REFUSED},
        {"4,096", REFUSED}, {"4k", REFUSED}, {"4294967297", REFUSED},
    };
    static const struct example thousandths[] = {{"1.5", 1500}, {"0.001", 1}, {"500m", REFUSED}};
    static const struct example shares[] = {
        {"50%", 1000}, {"12.5 %", 250}, {"100%", 2000}, {"100.1%", REFUSED}, {"50", REFUSED}, {"%", REFUSED},
    };
    assert_examples(quantity_parse_count, counts, COUNT(counts));
    assert_examples(quantity_parse_thousandths, thousandths, COUNT(thousandths));
    assert_examples(parse_share_of_2000, shares, COUNT(shares));
}

static void assert_text(json_t *given, const char *expected)
{
    AUTO_JSON json_t *owned = given;
    assert_string_equal(json_string_value(owned), expected);
}

TEST(printing_never_rounds)
{
    assert_text(quantity_format_size(3 << 29), "1536MiB");
    assert_text(quantity_format_size(1025), "1025B");
    assert_text(quantity_format_size(0), "0B");
    assert_text(quantity_format_duration(600000), "10m");
    assert_text(quantity_format_duration(90001), "90001ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(durations_add_up_from_the_largest_unit),
        cmocka_unit_test(numbers_are_decimal),
        cmocka_unit_test(printing_never_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
