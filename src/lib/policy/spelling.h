/* Finds the valid name that someone most likely meant. */
#pragma once

#include "lib/base/memory.h"

/* The one of NAMES that is fewest edits from WORD, or NULL if none is near. */
const char *spelling_nearest(const char *word, const struct string_list *names);
/* Ends the message with the nearest of NAMES, or else with all of them if they are few. */
void spelling_suggest(struct error *err, const char *word, const struct string_list *names);
