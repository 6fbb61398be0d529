/* Sets the mtimes of the files that apply_side has put in a workdir. */
#pragma once

#include "sandbox/staging/record.h"

/*
 * The side TO is in place. Its files get the present time, in their old order, so that what was built from
 * the files that they replace is out of date. A build tool's output keeps its time, or it would seem newer
 * than its sources. So does, in a commit, a file that the tool backdated. REPLACED is sorted, maybe partial.
 */
void times_set(const struct record *record, int workdir, enum side to, const struct file_list *replaced);
