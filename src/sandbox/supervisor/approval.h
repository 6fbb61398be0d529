/* `approval: ask`: gets the approval that a call needs before any part of it starts. */
#pragma once

#include "sandbox/supervisor/call.h"

/* Whether the call may start. */
bool approval_obtain(const struct call_request *request);
