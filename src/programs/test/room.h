/*
 * A room: the throwaway host on which one run takes place. It has its own processes, IPC, host name and
 * network, with no route out, and it can change no file but its own, which are in memory. So it holds where
 * the jail does not.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "programs/test/case.h"

/* As fork(2). The child is PID 1 of the room, and dies with its parent. */
pid_t room_fork(struct error *err);
/*
 * In that child. PROBE is the probe's path; JAILED leaves the cgroup tree writable. STATE, unless
 * it is NULL, is a directory of the host's to keep staged work in.
 */
int room_build(const char *probe, bool jailed, const char *state, struct error *err);

/* Makes PATH, in the room, with the directories above it, following no link. A directory ends in a slash. */
int room_make(const char *path, const void *content, size_t length, mode_t mode, struct error *err);
int room_make_link(const char *path, const char *target, struct error *err);
/* Before the exec of what is to run with no jail: not even root keeps a capability. Sets errno. */
int room_drop_capabilities(void);
