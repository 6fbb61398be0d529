/* Finds the top of the git work tree that holds a directory. */
#pragma once

#include "lib/result/notices.h"
#include "sandbox/plan/caller.h"

/* The nearest directory with a .git in it, at or above the clean and link-free DIRECTORY; or NULL. */
const char *git_top_find(struct arena *arena, const char *directory);
/* For --repo. *WORKDIR and *CWD are the caller's, or NULL; they become the top, and where the tool starts. */
int git_top_choose(struct arena *arena, const struct caller *caller, const char **workdir, const char **cwd,
                   struct error *err);
/* Adds the notice for a tool that looked for PATH, which is above the workdir and within TOP. */
void git_top_add_notice(struct notices *notices, const char *top, const char *path);
