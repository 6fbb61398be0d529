/* The files that a run's program is started from. A resume runs them outside any jail. */
#pragma once

#include <jansson.h>

#include "lib/base/memory.h"

/*
 * Returns the absolute paths of ARGV's executable, and of the files that its arguments name up to the first
 * script. Later arguments are the script's data, which a tool may be meant to change.
 */
json_t *program_list_files(const json_t *argv, const char *workdir);
/* The words that start the program of the `run` record FIRST, with no NULL after them. */
struct string_list program_words(const json_t *first, struct arena *arena);
/* The file that execvp would run for NAME in WORKDIR; or NULL. A NAME with a slash need not exist. */
const char *program_find(const char *name, const char *workdir, struct arena *arena);
/* Whether PATH, which may be NULL, is an executable file. */
bool program_is_runnable(const char *path);
