/* The one escape of JSON that libyaml refuses: a character past U+FFFF, written as a pair of \uXXXX. */
#pragma once

#include "lib/base/memory.h"

/* Returns LENGTH bytes: BYTES, or if they are JSON with such pairs, a copy that has YAML's \UXXXXXXXX. */
const char *surrogates_join(struct arena *arena, const char *bytes, size_t length);
