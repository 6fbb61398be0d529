/* Where Python looks for code, by its command line and by its installation. */
#pragma once

#include "lib/base/memory.h"

/* PROGRAM is a name or a path. */
bool python_is_interpreter(const char *program);

struct python_options {
    bool is_safe;       /* -P or -I: nothing is imported from the current directory */
    const char *script; /* NULL under -m or -c, and where the program is stdin */
};

/* Here and below, WORDS are a whole command. */
struct python_options python_read_options(struct string_list words);
/*
 * With no script, Python imports from the current directory first. Returns WORDS with the option -P, which
 * stops that, if they are such a command. A Python that is too old for it refuses to start.
 */
struct string_list python_restrict(struct arena *arena, struct string_list words);

struct python_additions {
    struct python_addition {
        const char *file, *directory;
    } * items;
    size_t count;
};

/* What .pth files, as from `pip install -e`, add to the search path of EXECUTABLE, which may be NULL. */
struct python_additions python_find_additions(struct arena *arena, const char *executable);
