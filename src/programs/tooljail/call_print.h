/* Prints a call's output and violations as the service sends them, and fetches any output that was missed. */
#pragma once

#include "programs/tooljail/call_exchange.h"

/* The service has named the call's current attempt. */
void call_print_follow(struct call_exchange *exchange, const char *id);
void call_print_output(struct call_exchange *exchange, const json_t *event);
void call_print_queue_violation(struct call_exchange *exchange, const json_t *event);
/* Prints the queued violations, if the output is between lines. */
void call_print_violations(struct call_exchange *exchange);
/* WHAT cannot be written, for the errno CODE: cancels the call. */
void call_print_fail(struct call_exchange *exchange, int code, const char *what);
/* Prints what is left of the result's output, if there is a result, and restores the terminal. */
void call_print_finish(struct call_exchange *exchange);
