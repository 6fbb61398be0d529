/*
 * Moves one stream between the caller and the jail. Each has a thread, because the caller's descriptors
 * may block and are not ours to make non-blocking, and a slow reader must not hold up the limits.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/buffer.h"
#include "lib/base/thread.h"
#include "lib/result/capture.h"
#include "sandbox/supervisor/display.h"

enum {
    MESSAGE_PERIOD_MS = 500 /* a shorter call prints them all at its end */
};

/* Lines of our own, which go between those of the tool. */
struct message_source {
    /* From a pump's thread: appends the whole lines that are new. */
    void (*take)(void *owner, struct buffer *lines);
    void *owner;
};

struct pump {
    int caller;              /* borrowed; for output, -1 if it is only captured */
    int jail;                /* our end of the pipe or terminal: owned, non-blocking */
    int stop;                /* borrowed; readable once the jail is dead */
    struct capture *capture; /* output only; or NULL */
    int unread;              /* input only; borrowed: the tool's end of the pipe, or -1 */
    int error;               /* the errno of a failed read or write of `caller` */
    atomic_bool abandoned;   /* set it, then interrupt the thread */
    atomic_bool paused;      /* while set, the thread starts no read or write of `caller` */
    atomic_bool busy;        /* it is in such a read or write */
    const struct message_source *message_source; /* or NULL; for output that goes where our stderr does */
    const struct pump *peer;                     /* or NULL: the other pump that writes there */
    struct display *display;                     /* NULL unless the output goes to a terminal */
    pthread_mutex_t *display_lock; /* held until a write is whole, so that no other lands within a sequence */
    bool is_raw;                   /* `caller` is a terminal in raw mode */
    atomic_bool mid_line;
    struct thread thread;
};

/* Thread bodies, for a struct pump. */
void *pump_output(void *argument);
/* What the tool has not read stays the caller's, if the input is a pipe or a file. */
void *pump_input(void *argument);
