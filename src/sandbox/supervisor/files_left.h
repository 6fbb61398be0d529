/* Saves the files that the tool left in the jail's private directories, and adds notices of them. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Every process of the tool's is dead, and the jail is not yet destroyed. */
void files_left_keep(struct supervisor *supervisor);
