/* Applies one document, or one flag, on top of a policy. */
#pragma once

#include "lib/policy/schema.h"

/* Everything in ROOT but `extends`. Nothing in POLICY will point into the tree. */
int merge_document(struct policy *policy, const struct node *root, const struct source *source,
                   struct error *err);
/* As a document that has only the dotted KEY. For a map, TEXT is NAME=VALUE. */
int merge_override(struct policy *policy, const char *key, const char *text, const struct source *source,
                   struct error *err);
