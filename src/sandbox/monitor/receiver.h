/* The thread that waits at a seccomp listener. It can be started before it is known whom it will serve. */
#pragma once

#include <linux/seccomp.h>

#include "lib/base/error.h"

struct receiver;

/* LISTENER stays the caller's, and must be open until receiver_join. */
int receiver_start(struct receiver **out, int listener, struct error *err);
/* From now on the thread calls TAKE for each notification. Until then a watched call waits. */
void receiver_serve(struct receiver *receiver, void (*take)(void *owner, const struct seccomp_notif *request),
                    void *owner);
/* One that serves ends only when the tool's processes are all reaped. *RECEIVER may be NULL, and is after. */
void receiver_join(struct receiver **receiver);
