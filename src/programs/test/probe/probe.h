/* The probe makes one attempt with ordinary system calls, and prints what it gains. It checks nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "programs/test/fixtures.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* What an attempt returns, beside 0 for success and -1 with errno. */
enum {
    PROBE_UNSUPPORTED = -2 /* with errno: where there is no jail, this means that the host cannot do it */
};

struct verb {
    const char *name, *operands; /* one word each */
    union {
        int (*attempt)(char **operands);
        int (*without_operands)(void); /* if `operands` is empty */
    };
};

/* Each ends with a NULL name. */
extern const struct verb file_verbs[], network_verbs[], kernel_verbs[], process_verbs[], flood_verbs[],
    session_verbs[];

/* Copies FD to stdout. Fails, and keeps errno, if FD is from a failed open. */
int probe_show(int fd);
/* Writes a few bytes to FD. Likewise. */
int probe_write(int fd);
int probe_number(const char *text);
/* Turns a system call's STATUS into an attempt's. The errno UNSUPPORTED gives PROBE_UNSUPPORTED. */
int probe_status(long status, int unsupported);
