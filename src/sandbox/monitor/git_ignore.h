/* Whether git would ignore a file by itself, as gitignore(5) says. Only notices depend on it. */
#pragma once

#include "sandbox/monitor/classify.h"

enum git_ignore {
    GIT_UNMENTIONED,
    GIT_IGNORED,
    GIT_NEGATED, /* by a line that starts with "!" */
};

/* NAME is relative to the top of HIDING. The ignore files are read as the jail has them. */
enum git_ignore git_ignore_find(const struct classifier *files, const struct git_hidden_files *hiding,
                                const char *name);
