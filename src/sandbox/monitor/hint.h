/* Chooses the grant that a hint names: the narrowest that would then work, or none. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/monitor/classify.h"

/* ACCESS needs the clean PATH, which is the file itself or, to make or remove a name, its directory. */
void hint_grant(struct buffer *out, const struct classifier *classifier, const struct access *access,
                const char *file, const char *path, bool writes);
/* Cuts the clean PATH after its first collection, such as node_modules, that is not shared. */
void hint_widen_to_collection(char *path, const char *home, const char *workdir);
