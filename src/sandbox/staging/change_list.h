/* Fills a record's lists of swaps, changed paths and build outputs. */
#pragma once

#include "sandbox/staging/originals.h"
#include "sandbox/staging/record.h"

/* Adds PATH to the list that the user is shown. */
void change_list_add(struct record *record, const char *path, bool directory, unsigned kind);
/* Adds a swap, and its paths to that list. Each list has PATH and all beneath it, or is empty. */
void change_list_add_swap(struct record *record, const char *path, const struct file_list *leaving,
                          const struct file_list *arriving);
/* Lists the files of the change that a build tool wrote. The old files must be sorted. */
void change_list_add_built(struct record *record, const struct originals *originals);
