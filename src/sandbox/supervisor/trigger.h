/* Chooses what tells the log of a command's reads: the tripwire, or a trap of each. */
#pragma once

#include "sandbox/supervisor/sandbox.h"

/* Whether POLICY and this host allow one at all. */
bool trigger_allows_tripwire(const struct policy *policy);
/* Whether the tripwire would hear all that a trap would see of a command. FILTER has its other traps. */
bool trigger_tripwire_suits(const struct sandbox *sandbox, const struct filter_request *filter,
                            bool needs_reads);
/* Whether a jail that is yet to be built is to have one. */
bool trigger_wants_tripwire(const struct sandbox *sandbox, const struct filter_request *filter);
/* Once init has been asked to build the jail: serves the tripwire, if there is one. */
int trigger_start(struct sandbox *sandbox, const struct interruption *interruption, struct error *err);

/* The tripwire hears no read that succeeds. For the filtered copies of settings, their access times stand in.
 */
void trigger_forget_copies_read(const struct sandbox *sandbox);
void trigger_log_copies_read(const struct sandbox *sandbox, struct violations *log);
