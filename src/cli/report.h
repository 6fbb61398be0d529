/* Tells a person, on stderr, what a result holds. */
#pragma once

#include "call/result.h"

/* Why tooljail, or the exec, failed; if it did. */
void report_failure(const struct result *result);
/* One line for each violation, with its hint, and one if the call was ended for it. */
void report_violations(const struct result *result);
