/* Lets this process read and change the caller's own files whatever their modes, as a tool may have set any.
 */
#pragma once

#include "lib/base/error.h"

/* It enters a user namespace for that, and for good. Other users' files stay as they were. One thread only.
 */
int owner_become(struct error *err);
