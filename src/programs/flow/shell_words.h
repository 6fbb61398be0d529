/* Splits a shell's text into commands and words. It knows quotes, and of the expansions only $PWD. */
#pragma once

#include "lib/base/memory.h"

/* The words of the first simple command at *TEXT, which may be none. Moves *TEXT past it. */
struct string_list shell_words_next(struct arena *arena, const char **text);
