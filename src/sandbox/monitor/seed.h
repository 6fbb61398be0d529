/*
 * `seed`: answers getrandom(2), and opens of /dev/random and /dev/urandom, with bytes that depend only on
 * the seed, the thread's number in the jail, and how often that thread has drawn. So threads that race
 * still get what they got the last time. It is not enforced: a tool that wants real randomness can have it.
 */
#pragma once

#include "sandbox/monitor/notify.h"

struct seeder;

/* PAIRS is the jail's JAIL_PAIRS, and is borrowed. */
int seeder_start(struct seeder **out, uint32_t seed, int pairs, struct error *err);
/* Its owner is the seeder, or NULL. */
notify_client seeder_handle;
/* Takes NULL. */
void seeder_stop(struct seeder *seeder);
