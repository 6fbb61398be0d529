/* The names by which a suite points at its fixtures, such as {{canary.file}}. */
#pragma once

#include "lib/policy/document.h"

#define PLACEHOLDER_INPUT "{{input}}"

/*
 * Replaces *NODE with a copy in which each is filled in, but for {{input}}. Their values are constants that
 * mean nothing to a shell. Other double braces stay, unless they look like a misspelt canary.
 */
int placeholders_fill(const struct node **node, struct arena *arena, const char *document, struct error *err);
