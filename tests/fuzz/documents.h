/*
 * All the files that a policy or a suite can name: /a.yaml, /b.yaml and /c.yaml, in memory. The calls that
 * take a path are wrapped, so that no input reaches a real file.
 */
#pragma once

#include <stddef.h>

#define DOCUMENTS_FIRST "/a.yaml"

/* Form feeds part the three. */
void documents_set(const char *bytes, size_t length);
