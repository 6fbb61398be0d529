/* The Unix sockets that carry JSON-RPC. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "lib/base/error.h"

/* Ends the name of the socket that tooljail-flow gives its program. */
#define RPC_FLOW_SUFFIX ".flow"

/* Whether PATH, which may be NULL, names such a socket. */
bool rpc_is_flow_socket(const char *path);
/* Fails, and sets errno, if PATH is too long. */
bool rpc_address(struct sockaddr_un *out, const char *path);
/* Returns a non-blocking descriptor. PATH must not exist. Changes the umask for a moment. */
int rpc_listen(const char *path, mode_t mode, struct error *err);
/* Returns the descriptor. An error's code is the errno of connect(2). */
int rpc_connect(const char *path, struct error *err);
