/* Init's end of the control socket. */
#pragma once

#include "lib/base/memory.h"
#include "sandbox/init/protocol.h"

enum {
    CONTROL_REQUEST_FDS = 4 /* a message and three streams */
};

/* False once the supervisor is gone. Places in FDS that no descriptor came for are -1. */
bool control_receive(struct jail_request *request, int fds[CONTROL_REQUEST_FDS]);
/* Copies the message in FILE to ARENA, so that it cannot change once it is checked. */
int control_read_message(char **out, size_t *length, struct arena *arena, int file, struct error *err);
/* HANDLES is NULL, or has a place for each jail_handle. Exits if the report cannot be sent. */
void control_report(struct jail_report report, const int *handles);
