/* One of a case's `violations` or `no_violations`. */
#pragma once

#include "programs/test/reader.h"

extern const char *const violation_fields[VIOLATION_FIELDS + 1];

int pattern_read(struct violation_pattern *out, const struct suite_reader *reader, const struct node *node,
                 struct error *err);
