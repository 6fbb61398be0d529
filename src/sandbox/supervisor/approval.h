/* `approval: ask`: gets the yes that a call needs before anything of it starts. */
#pragma once

#include "sandbox/supervisor/call.h"

/* Whether the call may start. */
bool approval_obtain(const struct call_request *request);
