/* A case's `files`: what its workdir starts with. */
#pragma once

#include "programs/test/reader.h"

int case_files_read(struct case_file_list *out, const struct suite_reader *reader, const struct node *node,
                    struct error *err);
