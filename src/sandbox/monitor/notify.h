/* Replies on a seccomp listener. A stop of the supervisor can interrupt one, so each is tried again. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* Whether the thread still waits. If not, its number may be a stranger's, and what was read by it is void. */
bool notify_is_open(int listener, const struct seccomp_notif *request);
/* RESULT is the call's, or a negated errno value. */
void notify_answer(int listener, const struct seccomp_notif *request, long result);
/* The call, an open, returns a copy of FD. FLAGS may have O_CLOEXEC. */
void notify_answer_with_fd(int listener, const struct seccomp_notif *request, int fd, unsigned flags);
/* Lets the call go on to the walls. */
void notify_continue(int listener, const struct seccomp_notif *request);
