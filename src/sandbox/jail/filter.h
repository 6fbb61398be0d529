/* Chooses a command's seccomp filters, and compiles those that the build has not. Init loads them. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/policy/policy.h"
#include "sandbox/seccomp/syscalls.h"

#define AUTO_FILTER __attribute__((cleanup(filter_programs_free)))

struct filter_request {
    const struct policy *policy;
    bool host_root;
    unsigned also_watched; /* a bit for each call_kind to trap at every level that can read paths */
    struct extra_traps traps;
    bool hears_reads; /* by the tripwire, so that the log needs none trapped */
};

/* BPF programs, as in struct filter_spec. */
struct filter_programs {
    struct buffer allowlist, rules, fallback;
    bool listens;
};

/* Whether the standard allowlist has every call that POLICY names. Init must then be started under it. */
bool filter_allowlist_suits(const struct syscall_policy *policy);
/* Into the calling process. */
int filter_load_standard_allowlist(struct error *err);
/* Why POLICY cannot do without a listener, as in "has a seed"; or NULL. */
const char *filter_listener_need(const struct policy *policy);
/* Whether the other traps of REQUEST take in every read. */
bool filter_needs_reads(const struct filter_request *request);
/* OUT starts zeroed. */
int filter_choose(struct filter_programs *out, const struct filter_request *request, enum watch_level level,
                  struct error *err);
void filter_programs_free(struct filter_programs *programs);
