/* From what a case and the options say of a policy to one that is fitted to a room. */
#pragma once

#include "lib/policy/policy.h"
#include "programs/test/reader.h"

/* Adds what NODE gives: a name, a file, an inline policy, or a list of those. */
int room_policy_add(struct policy_request *request, const struct reader *reader, const struct node *node,
                    struct error *err);
/* REAL_HOME tells which of the grants beneath `~` are files. */
int room_policy_load(const struct room_policy **out, struct arena *arena, struct policy_request request,
                     const char *real_home, struct error *err);
