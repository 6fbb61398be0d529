/* Sizes, durations and plain numbers, as people write them. No floating point, so all of it is exact. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/error.h"

/* Each maximum leaves room to add two values, or to count in microseconds. */
#define QUANTITY_MAX_BYTES (UINT64_C(1) << 60)
#define QUANTITY_MAX_MS (UINT64_C(10000) * 24 * 60 * 60 * 1000)
#define QUANTITY_MAX_NUMBER UINT64_C(1000000000)

/* A fraction that is left over is rounded down. */
int quantity_parse_size(uint64_t *bytes, const char *text, struct error *err);
int quantity_parse_duration(uint64_t *ms, const char *text, struct error *err);
/* "1.5" gives 1500. */
int quantity_parse_thousandths(uint64_t *thousandths, const char *text, struct error *err);
/* "50%" gives half of WHOLE. */
int quantity_parse_percentage(uint64_t *part, const char *text, uint64_t whole, struct error *err);
int quantity_parse_count(uint64_t *count, const char *text, struct error *err);

/* Exact, in the largest unit that divides the value. */
json_t *quantity_format_size(uint64_t bytes);
json_t *quantity_format_duration(uint64_t ms);
