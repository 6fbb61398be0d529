/* Numbers with units. */
#include "lib/policy/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/memory.h"

__extension__ typedef unsigned __int128 wide;

enum {
    MAX_DIGITS = 19 /* times the largest unit, such a number still fits in `wide` */
};

struct unit {
    const char *name;
    uint64_t factor;
};

/* Largest first. */
static const struct unit size_units[] = {
    {"TiB", 1ULL << 40}, {"GiB", 1ULL << 30}, {"MiB", 1ULL << 20}, {"KiB", 1ULL << 10}, {"B", 1},
};
static const struct unit time_units[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1},
};

/* The value `digits / divisor`, and the letters after it. */
struct term {
    uint64_t digits, divisor;
    char unit[4];
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* JSON writers that keep numbers as doubles print 1073741824 as 1.073741824E9. */
static bool read_exponent(struct term *term, const char **cursor)
{
    const char *at = *cursor;
    if (tolower((unsigned char)at[0]) != 'e' || !isdigit((unsigned char)at[1 + (at[1] == '+')]))
        return true;
    char *end;
    unsigned long places = strtoul(at + 1, &end, 10);
    *cursor = end;
    if (places > MAX_DIGITS)
        return false;
    for (; places; places--) {
        if (term->divisor > 1)
            term->divisor /= 10;
        else if (__builtin_mul_overflow(term->digits, 10, &term->digits))
            return false;
    }
    return true;
}

/* Reads a term such as "1.5 GiB", and moves *CURSOR past it. */
static bool read_term(struct term *term, const char **cursor)
{
    const char *at = skip_spaces(*cursor);
    size_t count = 0;
    *term = (struct term){.divisor = 1};
    for (bool in_fraction = false;; at++) {
        if (*at == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*at))
            break;
        if (++count > MAX_DIGITS)
            return false;
        term->digits = term->digits * 10 + (uint64_t)(*at - '0');
        term->divisor *= in_fraction ? 10 : 1;
    }
    if (count == 0 || !read_exponent(term, &at))
        return false;
    at = skip_spaces(at);
    for (size_t i = 0; i < sizeof term->unit - 1 && (isalpha((unsigned char)*at) || *at == '%'); i++)
        term->unit[i] = *at++;
    *cursor = skip_spaces(at);
    return true;
}

static bool read_only_term(struct term *term, const char *text)
{
    return read_term(term, &text) && !*text;
}

/* Accepts ".0", which those JSON writers add, but no more zeros: in many locales "4.000" is 4000. */
static bool is_whole(const struct term *term)
{
    return term->divisor <= 10 && term->digits % term->divisor == 0;
}

static wide scale(const struct term *term, uint64_t factor)
{
    return (wide)term->digits * factor / term->divisor;
}

static int store(uint64_t *out, wide value, uint64_t maximum, const char *text, struct error *err)
{
    if (value > maximum)
        return error_set(err, 0, "'%.80s' is too large", text);
    *out = (uint64_t)value;
    return 0;
}

/* M, Mi, MB and MiB are all one unit. */
static bool names_size_unit(const char *given, const struct unit *unit)
{
    if (!*given)
        return unit->factor == 1;
    return strncasecmp(given, unit->name, strlen(given)) == 0 ||
           (unit->factor > 1 && toupper((unsigned char)given[0]) == unit->name[0] &&
            strcasecmp(given + 1, "B") == 0);
}

int quantity_parse_size(uint64_t *bytes, const char *text, struct error *err)
{
    struct term term;
    bool valid = read_only_term(&term, text);
    for (const struct unit *unit = size_units; valid && unit < size_units + COUNT(size_units); unit++)
        /* A fraction of a byte, as in "1.5", means that the unit was forgotten. */
        if (names_size_unit(term.unit, unit) && (unit->factor > 1 || is_whole(&term)))
            return store(bytes, scale(&term, unit->factor), QUANTITY_MAX_BYTES, text, err);
    return error_set(err, 0, "'%.80s' is not a size such as 512MiB, 1.5G or a whole number of bytes", text);
}

int quantity_parse_duration(uint64_t *ms, const char *text, struct error *err)
{
    struct term term;
    if (read_only_term(&term, text) && !term.unit[0])
        return store(ms, scale(&term, 1000), QUANTITY_MAX_MS, text, err);
    wide total = 0;
    const char *cursor = text;
    for (size_t i = 0; read_term(&term, &cursor); i++) {
        while (i < COUNT(time_units) && strcasecmp(term.unit, time_units[i].name) != 0)
            i++;
        if (i == COUNT(time_units))
            break;
        total += scale(&term, time_units[i].factor);
        if (!*cursor)
            return store(ms, total, QUANTITY_MAX_MS, text, err);
    }
    return error_set(err, 0, "'%.80s' is not a duration such as 500ms, 30s, 1m30s, 2h or a number of seconds",
                     text);
}

int quantity_parse_thousandths(uint64_t *thousandths, const char *text, struct error *err)
{
    struct term term;
    if (!read_only_term(&term, text) || term.unit[0])
        return error_set(err, 0, "'%.80s' is not a number such as 2 or 1.5", text);
    return store(thousandths, scale(&term, 1000), QUANTITY_MAX_NUMBER, text, err);
}

int quantity_parse_percentage(uint64_t *part, const char *text, uint64_t whole, struct error *err)
{
    struct term term;
    if (!read_only_term(&term, text) || strcmp(term.unit, "%") != 0 || term.digits > (wide)term.divisor * 100)
        return error_set(err, 0, "'%.80s' is not a percentage up to 100%%", text);
    return store(part, scale(&term, whole) / 100, QUANTITY_MAX_BYTES, text, err);
}

int quantity_parse_count(uint64_t *count, const char *text, struct error *err)
{
    struct term term;
    if (!read_only_term(&term, text) || term.unit[0] || !is_whole(&term))
        return error_set(err, 0, "'%.80s' is not a whole number", text);
    return store(count, scale(&term, 1), QUANTITY_MAX_NUMBER, text, err);
}

static json_t *format(uint64_t value, const struct unit *unit)
{
    while (unit->factor > 1 && (value == 0 || value % unit->factor))
        unit++;
    return json_sprintf("%" PRIu64 "%s", value / unit->factor, unit->name);
}

json_t *quantity_format_size(uint64_t bytes)
{
    return format(bytes, size_units);
}

json_t *quantity_format_duration(uint64_t ms)
{
    return format(ms, time_units);
}
