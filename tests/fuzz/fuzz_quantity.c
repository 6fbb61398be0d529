/* Sizes, durations and numbers: each keeps to its maximum, and a formatted one parses back. */
#include "fuzz.h"

#include "lib/base/text.h"
#include "lib/policy/quantity.h"

static const struct {
    int (*parse)(uint64_t *, const char *, struct error *);
    json_t *(*format)(uint64_t);
    uint64_t maximum;
} kinds[] = {
    {quantity_parse_size, quantity_format_size, QUANTITY_MAX_BYTES},
    {quantity_parse_duration, quantity_format_duration, QUANTITY_MAX_MS},
    {quantity_parse_thousandths, NULL, QUANTITY_MAX_NUMBER},
    {quantity_parse_count, NULL, QUANTITY_MAX_NUMBER},
};

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    const char *text;
    fuzz_lines(&text, 1, &arena, bytes, length);
    struct error err;
    uint64_t value, again;
    bool taken = quantity_parse_percentage(&value, text, QUANTITY_MAX_BYTES - 1, &err) == 0;
    CHECK(!taken || value < QUANTITY_MAX_BYTES);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        if (kinds[i].parse(&value, text, &err) < 0)
            continue;
        taken = true;
        CHECK(value <= kinds[i].maximum);
        AUTO_JSON json_t *formatted = kinds[i].format ? kinds[i].format(value) : NULL;
        CHECK(!formatted ||
              (kinds[i].parse(&again, json_string_value(formatted), &err) == 0 && again == value));
    }
    return taken;
}
