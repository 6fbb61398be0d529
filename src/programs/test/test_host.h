/*
 * The throwaway host on which one run takes place; messages call it a room. It has its own processes, IPC,
 * host name and network, with no route out, and can change only its own files, which are in memory. So it
 * contains a case even if the jail does not.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "programs/test/case.h"

/* As fork(2). The child is PID 1 of the test host, and dies with its parent. */
pid_t test_host_fork(struct error *err);
/*
 * In that child. PROBE is the probe's path; JAILED leaves the cgroup tree writable. STATE, unless
 * it is NULL, is a directory of the host's to keep staged work in.
 */
int test_host_build(const char *probe, bool jailed, const char *state, struct error *err);

/* Makes PATH, beneath TEST_HOST_ROOT, with its parents, following no link. A directory ends in a slash. */
int test_host_make(const char *path, const void *content, size_t length, mode_t mode, struct error *err);
int test_host_make_link(const char *path, const char *target, struct error *err);
/* Before the exec of what is to run with no jail: not even root keeps a capability. Sets errno. */
int test_host_drop_capabilities(void);
