/* Loads the policy that a case and the options give, and adapts it to the test host. */
#pragma once

#include "lib/policy/policy.h"
#include "programs/test/reader.h"

/* Adds what NODE gives: a name, a file, an inline policy, or a list of those. */
int test_policy_add(struct policy_request *request, const struct suite_reader *reader,
                    const struct node *node, struct error *err);
/* REAL_HOME tells which of the grants beneath `~` are files. */
int test_policy_load(const struct test_policy **out, struct arena *arena, struct policy_request request,
                     const char *real_home, struct error *err);

/* A policy from a pipe can be read only once, so each descriptor that NAMES stand for becomes a memfd. */
int test_policy_keep_pipes(const struct string_list *names, struct error *err);
/* Call it before each load. */
void test_policy_rewind_pipes(const struct string_list *names);
