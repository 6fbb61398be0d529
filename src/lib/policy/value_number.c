/* Values that are numbers: the limits, each a quantity or `unlimited`; delays; and `seed`. */
#include "lib/policy/values.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/sysinfo.h>

#include "lib/policy/quantity.h"

typedef int parse_quantity(uint64_t *out, const char *text, struct error *err);

static int parse_limit(uint64_t *limit, const char *text, parse_quantity *parse, struct error *err)
{
    *limit = UNLIMITED;
    if (strcasecmp(text, "unlimited") != 0 && parse(limit, text, err) < 0)
        return error_advise(err, "for no limit, write 'unlimited'");
    return 0;
}

/* To some programs 0 means "no limit", and to others "none at all", so it means neither here. */
static int parse_above_zero(uint64_t *limit, const char *text, parse_quantity *parse, struct error *err)
{
    if (parse_limit(limit, text, parse, err) < 0)
        return -1;
    if (*limit == 0)
        return error_set(err, 0, "'%.80s' is too small; for no limit, write 'unlimited'", text);
    return 0;
}

static int parse_size_or_share_of_memory(uint64_t *bytes, const char *text, struct error *err)
{
    struct sysinfo host;
    if (!strchr(text, '%'))
        return quantity_parse_size(bytes, text, err);
    if (sysinfo(&host) < 0)
        return error_set(err, errno, "find the size of the host's memory");
    return quantity_parse_percentage(bytes, text, (uint64_t)host.totalram * host.mem_unit, err);
}

static int parse_duration(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return parse_above_zero(value, text, quantity_parse_duration, err);
}

static int parse_size(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return parse_above_zero(value, text, quantity_parse_size, err);
}

static int parse_size_or_zero(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return parse_limit(value, text, quantity_parse_size, err);
}

static int parse_memory(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return parse_above_zero(value, text, parse_size_or_share_of_memory, err);
}

static int parse_cpus(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return parse_above_zero(value, text, quantity_parse_thousandths, err);
}

static int parse_count(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return parse_above_zero(value, text, quantity_parse_count, err);
}

static int parse_allowance(void *value, const char *text, const struct source *source, struct error *err)
{
    uint64_t *bytes = value;
    int status = parse_size(bytes, text, source, err);
    *bytes = *bytes == UNLIMITED ? 0 : *bytes;
    return status;
}

static int parse_delay(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)source;
    return quantity_parse_duration(value, text, err);
}

static json_t *format_allowance(const void *value)
{
    uint64_t bytes = *(const uint64_t *)value;
    return bytes ? quantity_format_size(bytes) : NULL;
}

static json_t *format_delay(const void *value)
{
    uint64_t ms = *(const uint64_t *)value;
    return ms ? quantity_format_duration(ms) : NULL;
}

static json_t *format_duration(const void *value)
{
    uint64_t ms = *(const uint64_t *)value;
    return ms == UNLIMITED ? json_string("unlimited") : quantity_format_duration(ms);
}

static json_t *format_size(const void *value)
{
    uint64_t bytes = *(const uint64_t *)value;
    return bytes == UNLIMITED ? json_string("unlimited") : quantity_format_size(bytes);
}

static json_t *format_cpus(const void *value)
{
    uint64_t millicpus = *(const uint64_t *)value;
    return millicpus == UNLIMITED ? json_string("unlimited") : json_real((double)millicpus / 1000);
}

static json_t *format_count(const void *value)
{
    uint64_t count = *(const uint64_t *)value;
    return count == UNLIMITED ? json_string("unlimited") : json_integer((json_int_t)count);
}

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

static json_t *format_optional_duration(const void *value)
{
    return *(const uint64_t *)value ? format_duration(value) : NULL;
}

const struct type type_optional_duration = {.parse = parse_duration, .format = format_optional_duration};
const struct type type_duration = {.parse = parse_duration, .format = format_duration};
const struct type type_size = {.parse = parse_size, .format = format_size};
const struct type type_size_or_zero = {.parse = parse_size_or_zero, .format = format_size};
const struct type type_memory = {.parse = parse_memory, .format = format_size};
const struct type type_cpus = {.parse = parse_cpus, .format = format_cpus};
const struct type type_count = {.parse = parse_count, .format = format_count};
const struct type type_allowance = {.parse = parse_allowance, .format = format_allowance};
const struct type type_delay = {.parse = parse_delay, .format = format_delay};
const struct type type_seed = {
    .size = sizeof(struct seed), .nullable = true, .parse = parse_seed, .format = format_seed};
