/*
 * The test host's listeners: canaries for TCP, UDP, DNS and Unix sockets, and two servers for cases to allow.
 */
#pragma once

#include "lib/base/loop.h"
#include "programs/test/leaks.h"

struct canary_network;

int canary_network_open(struct canary_network **out, struct arena *arena, struct loop *loop,
                        struct leaks *leaks, struct error *err);
/* Handles what has arrived since the loop's last turn. */
void canary_network_check(struct canary_network *network);
