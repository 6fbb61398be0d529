/* A policy that -p gives by a descriptor can be read only once, and a run loads it many times. */
#pragma once

#include "lib/base/memory.h"

/* Puts a copy in memory behind each of NAMES that stands for a descriptor. */
int piped_policy_keep(const struct string_list *names, struct error *err);
/* Call it before each load. */
void piped_policy_rewind(const struct string_list *names);
