/* Edits a file in place, so that it keeps its mode, owner, attributes and links, and beside other writers. */
#pragma once

#include "programs/service/file/replace.h"

/* *COUNT is the number of places that were replaced. */
int edit_file(size_t *count, const char *path, const struct replacement *replacement, struct error *err);
