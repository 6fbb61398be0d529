/* Fills the lists in a record that say what a change holds. */
#pragma once

#include "sandbox/staging/originals.h"
#include "sandbox/staging/record.h"

/* Lists PATH for people. */
void change_list_add(struct record *record, const char *path, bool directory, unsigned kind);
/* Adds a swap, and lists it for people. Each list has PATH and all beneath it, or is empty. */
void change_list_add_swap(struct record *record, const char *path, const struct file_list *leaving,
                          const struct file_list *arriving);
/* Lists the files of the change that a build tool wrote. The old files must be sorted. */
void change_list_add_built(struct record *record, const struct originals *originals);
