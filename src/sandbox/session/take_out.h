/* Takes out and holds what the host would run, from a supervisor that has threads and is to live on. */
#pragma once

#include "sandbox/review/planted.h"

/* As planted_take_out and planted_hold. No other thread may be using PLANTED or SEARCH. */
int take_out_in_child(struct planted *planted, const struct planted_search *search, const char *state,
                      const char *command, struct error *err);
