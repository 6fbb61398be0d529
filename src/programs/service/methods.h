/* The methods of the socket. A new one takes a row here, and an entry in tooljail-protocol(7). */
#pragma once

#include "programs/service/rpc.h"

/* Ends with a NULL name. */
extern const struct method methods[];
