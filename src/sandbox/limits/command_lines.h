/* Reads the command lines of a jail's processes, within a time limit. */
#pragma once

#include "sandbox/limits/proc_snapshot.h"

/*
 * One for each process of SNAPSHOT, in ARENA: its words, set apart by spaces, and cut at 1 KiB. Where that
 * could not be read in time, or is empty, it is the kernel's short name in brackets, as ps(1) has it.
 * *STUCK, at first 0, keeps a child that has not died yet from one call to the next.
 */
struct string_list command_lines_read(struct arena *arena, int proc, const struct proc_snapshot *snapshot,
                                      pid_t *stuck);
