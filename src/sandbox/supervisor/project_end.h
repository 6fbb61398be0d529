/* After a call: marks the secrets that the tool made, and holds the files that the host would run. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* With one thread only, and before a staged workdir's jail is destroyed. */
int project_end_search(struct supervisor *supervisor, struct error *err);
/* After review_hold. */
void project_end_hold(struct supervisor *supervisor);
