/*
 * A call's marker is a UTS namespace of its own, which its descendants keep. This reads markers from the
 * jail's /proc, and sends signals through descriptors of it, so that a reused PID never gets one.
 */
#pragma once

#include "sandbox/limits/proc_snapshot.h"

/*
 * The namespace's inode. 0 if the process has exited, or if it is hidden from us, as after the exec of a
 * program that it may not read and that another user owns.
 */
ino_t marker_read(int proc, pid_t pid);
/* Sends NUMBER to every process that shows MARKER, and returns how many do. */
size_t marker_signal_all(int proc, ino_t marker, int number);
/* Sends NUMBER to PROCESS, unless its PID has passed to another since the snapshot. */
void marker_signal_process(int proc, const struct process *process, int number);
