/*
 * A private `tooljail serve`, which one program starts for itself. Its socket is made beforehand and handed
 * over as systemd would, so that a connection need not wait for the service to be up.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/memory.h"

enum {
    PRIVATE_LISTENER_FD = 3
};

struct private_service_plan {
    const char *runner, *root, *state;
    const char *policies; /* or NULL */
    const char *socket;   /* absolute, and short enough for a socket's address */
};

/*
 * Returns the listener, and adds the service's arguments, with no NULL after them, to COMMAND. The service
 * takes approvals, so its socket keeps no name: *HANDLE, which is closed first, becomes the only way to it.
 */
int private_service_prepare(struct string_list *command, int *handle, const struct private_service_plan *plan,
                            struct arena *arena, struct error *err);
/* In the child, just before the exec: sets LISTEN_PID and LISTEN_FDS for PRIVATE_LISTENER_FD. Sets errno. */
bool private_service_set_listen_env(void);
/* As rpc_connect. */
int private_service_connect(int handle, struct error *err);
