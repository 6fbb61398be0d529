/* The wait, once the jail is dead, for the gateway to deliver what the tool sent. */
#pragma once

struct supervisor;

/* What ended the wait. */
enum delivery_end {
    DELIVERY_FINISHED,
    DELIVERY_OUT_OF_TIME,
    DELIVERY_INTERRUPTED
};

/* Returns with the gateway gone, and its last reports taken. */
enum delivery_end delivery_await(struct supervisor *supervisor);
