/*
 * `seed`: answers getrandom(2), and opens of /dev/random and /dev/urandom, with bytes that depend only on
 * the seed, the thread's number in the jail, and how often that thread has drawn. So threads that race
 * still get what they got the last time. This is no wall: a tool that wants real randomness can have it.
 */
#pragma once

#include <linux/seccomp.h>

#include "sandbox/monitor/decode.h"

struct seeder;

/* The descriptors are borrowed. PAIRS is the jail's JAIL_PAIRS. */
int seeder_start(struct seeder **out, uint32_t seed, int listener, int jail_root, int pairs,
                 struct error *err);
/* For one thread. Each returns whether it has answered REQUEST; if not, the call is to continue. */
bool seeder_getrandom(struct seeder *seeder, const struct seccomp_notif *request);
bool seeder_open(struct seeder *seeder, const struct watched_call *call, const struct seccomp_notif *request);
/* Takes NULL. */
void seeder_stop(struct seeder *seeder);
