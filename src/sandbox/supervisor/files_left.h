/* Keeps what the tool left in the jail's private space, and says what and where. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Every process of the tool's is dead, and the jail is not yet destroyed. */
void files_left_keep(struct supervisor *supervisor);
