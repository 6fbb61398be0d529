/* Loads the seccomp filters into the calling process. */
#pragma once

#include <linux/filter.h>

#include "lib/base/buffer.h"
#include "lib/policy/policy.h"
#include "sandbox/seccomp/syscalls.h"

/* Compiled by the build (filter_generate.c). The indices are `watches_directories`, `host_root` and the
 * level. */
extern const struct sock_fprog filter_standard_allowlist;
extern const struct sock_fprog filter_standard_rules[2][2][WATCH_LEVELS];

struct filter_request {
    const struct syscall_policy *policy;
    bool has_allowlist; /* the standard one is loaded already */
    bool host_root;
    enum watch_level level;
    unsigned also_watched; /* a bit for each call_kind to trap at every level that can read paths */
    struct extra_traps traps;
    bool needs_listener;
    bool seeded; /* which needs one too */
};

/* Left for exec to free: once the rules hold, free(3) could make a call that nobody is there to answer. */
struct filter_memory {
    struct arena arena;
    struct buffer program;
};

/* Whether the standard allowlist has every call that POLICY names. */
bool filter_allowlist_suits(const struct syscall_policy *policy);
int filter_load_standard_allowlist(struct error *err);
/*
 * Needs no_new_privs. *LISTENER is -1 at WATCH_NOTHING, and also where an ancestor has a listener, as the
 * kernel allows only one: then the filter refuses on its own.
 */
int filter_load(const struct filter_request *request, struct filter_memory *memory, int *listener,
                struct error *err);
