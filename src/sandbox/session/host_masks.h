/* Makes a session's jail show what a new plan says. Call each before that plan replaces the sandbox's. */
#pragma once

#include "sandbox/monitor/git_writer.h"
#include "sandbox/supervisor/sandbox.h"

/*
 * host_masks.c, first: whether NEXT is safe while the tool has processes. It is not if a mask gives way to a
 * new one on a directory above it, which does not hold for a process that is already inside.
 */
int host_masks_check(const struct sandbox *sandbox, const struct plan *next, struct error *err);

/* host_files.c: the copies of settings, and those that masks show. NEXT gets notices for what cannot follow.
 */
void host_files_renew(const struct sandbox *sandbox, const struct git_writer *writer, struct plan *next);

/*
 * host_masks.c, after that: the masks and pins. Returns 1 if a mask that is no longer wanted stays until the
 * tool has no process. After a failure the jail is not safe to use.
 */
int host_masks_renew(const struct sandbox *sandbox, struct plan *next, bool has_processes, struct error *err);
