/* All that init is told of a call. It was started before the call was known, so this comes in a parcel. */
#pragma once

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#include "lib/policy/network_plan.h"
#include "sandbox/plan/plan.h"
#include "sandbox/seccomp/syscalls.h"

struct jail_terminal {
    struct termios modes;
    struct winsize size;
};

struct jail_spec {
    const struct plan *plan;            /* init gets neither its vacancies nor its hidden patterns */
    const struct network_plan *network; /* nor the names of this */
    struct syscall_policy syscalls;
    const char *layers; /* the directory of a staged workdir's layers, or NULL */
    char *const *argv;
    int stdio[3];                         /* -1: the jail's own terminal, or with none its /dev/null */
    const struct jail_terminal *terminal; /* how that starts out, or NULL for none */
    rlim_t processes, open_files;
    int landlock_abi; /* 0: go without */
    enum watch_level level;
    unsigned also_watched; /* see struct filter_request */
    struct extra_traps traps;
    bool seeded, needs_listener, reviews;
};

/* Returns a file for parcel_open. Sets errno. */
int spec_pack(const struct jail_spec *spec);
