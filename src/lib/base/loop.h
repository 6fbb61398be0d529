/* The supervisor's event loop: a handful of descriptors and deadlines, on poll(2), in one thread. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/*
 * An object embeds its watch and may change any field at any time, also from a callback. A watch must
 * outlive the loop's last turn; to retire one, set `fd` to -1 and `deadline_us` to 0.
 */
struct watch {
    int fd;               /* -1: none */
    short events;         /* POLLIN and the like */
    uint64_t deadline_us; /* on clock_now_us(); 0: none. Cleared when it fires */
    void (*ready)(void *owner);
    void *owner;
    struct watch *next;
};

/* A zeroed loop is empty. */
struct loop {
    struct watch *first;
};

void loop_add(struct loop *loop, struct watch *watch);
/* Only between turns. It need not have been added. */
void loop_remove(struct loop *loop, const struct watch *watch);
/* Waits until something is due, and calls every watch that is. */
int loop_turn(struct loop *loop, struct error *err);
