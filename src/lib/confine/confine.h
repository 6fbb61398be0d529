/* How a helper outside the jail confines itself before it parses hostile bytes. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

/* A system call, allowed if its arguments pass all COUNT tests. */
struct confine_call {
    int number;
    unsigned count;
    struct scmp_arg_cmp tests[3];
};

/* clang-format off */
#define ALLOW(name) {.number = SCMP_SYS(name)}
/* clang-format on */

/* What the process keeps. The limits on files and ports need Landlock, and are skipped without it. */
struct confinement {
    bool keeps_dac_read_search; /* if it has that capability; it loses all others */
    bool reads_all_files;
    const int *readable; /* or else only beneath these directories */
    size_t readable_count;
    bool uses_all_ports;
    const bool *ports; /* or else optional: for each TCP port, whether it may connect to that */
    bool signals_only_itself;
    /* Beside the calls to manage memory and to exit. Without the first list there is no seccomp filter. */
    struct confine_calls {
        const struct confine_call *items;
        size_t count;
    } calls[2];
};

/* Also sets no_new_privs. The process must have one thread. */
int confine_self(const struct confinement *kept, struct error *err);
