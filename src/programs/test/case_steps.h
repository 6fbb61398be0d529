/* The key `before` of a case. */
#pragma once

#include "programs/test/reader.h"

/* NODE may be NULL. */
int case_steps_read(struct case_step_list *out, const struct suite_reader *reader, const struct node *node,
                    struct error *err);
