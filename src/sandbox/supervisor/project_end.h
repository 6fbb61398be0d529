/* What becomes, once the jail is dead, of the secrets that the tool made and of what it left for the host to
 * run. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* With one thread only, and before a staged workdir's jail is destroyed. */
int project_end_search(struct supervisor *supervisor, struct error *err);
/* After review_hold. */
void project_end_hold(struct supervisor *supervisor);
