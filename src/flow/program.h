/* The files that a run's program is started from. A resume runs them outside any jail. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

/*
 * Returns the absolute paths of ARGV's executable, and of the files that its arguments name up to the first
 * script. Those after it are the script's own business, and may well be there for a tool to change.
 */
json_t *program_list_files(const json_t *argv, const char *workdir);
/* Those of FILES that lie in WORKDIR or lead there, as one text; or NULL. */
const char *program_name_exposed(const json_t *files, const char *workdir, struct arena *arena);
