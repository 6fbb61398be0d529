/* The times of the files that an exchange has put in a workdir. */
#pragma once

#include "sandbox/staging/record.h"

/*
 * The side TO has arrived. Its files get the present time, in their old order, so that what was built from
 * those that they replace is out of date. What a build tool wrote keeps its time, or it would seem newer than
 * its sources. So does, in a commit, a file to which the tool gave a time of the past. REPLACED is
 * sorted, and may lack any.
 */
void times_set(const struct record *record, int workdir, enum side to, const struct file_list *replaced);
