/* The methods of the program's socket. */
#pragma once

#include "lib/rpc/codes.h"
#include "programs/flow/door.h"

/* Answers TICKET, now or later; or fails with an rpc_code, and leaves it to the caller. */
int methods_take(struct run *run, struct ticket *ticket, const json_t *message, struct error *err);
