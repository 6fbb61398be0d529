/* A policy that -p gives by a descriptor can be read only once, and a run loads it many times. */
#pragma once

#include "lib/base/memory.h"

/* Replaces the descriptor that each of NAMES stands for, if any, with a memfd of its contents. */
int piped_policy_keep(const struct string_list *names, struct error *err);
/* Call it before each load. */
void piped_policy_rewind(const struct string_list *names);
