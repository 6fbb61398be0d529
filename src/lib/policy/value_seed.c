/* The value of `seed`. */
#include "lib/policy/values.h"

#include <stdlib.h>
#include <string.h>

/* No wider than PYTHONHASHSEED can be. */
static int parse_seed(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    size_t digits = strspn(text, "0123456789");
    unsigned long long number = strtoull(text, NULL, 10);
    if (!digits || (text[digits] && strcmp(text + digits, ".0") != 0) || number > UINT32_MAX)
        return error_set(err, 0, "'%.80s' is not a whole number from 0 to %u", text, UINT32_MAX);
    *(struct seed *)value = (struct seed){true, (uint32_t)number};
    return 0;
}

static json_t *format_seed(const void *value)
{
    const struct seed *seed = value;
    return seed->given ? json_integer(seed->value) : NULL;
}

const struct type type_seed = {
    .size = sizeof(struct seed), .nullable = true, .parse = parse_seed, .format = format_seed};
