/* Replies on a seccomp listener. A stop of the supervisor can interrupt one, so each is tried again. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* Whether the thread still waits. If not, its number may be a stranger's, and what was read by it is void. */
bool notify_is_open(int listener, const struct seccomp_notif *request);
/* RESULT is the call's, or a negated errno value. */
void notify_answer(int listener, const struct seccomp_notif *request, long result);
/* Lets the call go on to the walls. */
void notify_continue(int listener, const struct seccomp_notif *request);
