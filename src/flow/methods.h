/* The methods of the program's socket. */
#pragma once

#include "flow/door.h"
#include "wire/codes.h"

/* Answers TICKET, now or later; or fails with an rpc_code, and leaves it to the caller. */
int methods_take(struct run *run, struct ticket *ticket, const json_t *message, struct error *err);
