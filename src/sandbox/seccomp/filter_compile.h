/*
 * Compiles the two seccomp filters with libseccomp. The kernel runs both, and the stricter answer wins:
 * the allowlist gives ENOSYS to every call that is not named, and the rules refuse or watch named ones.
 * One filter cannot do both, as libseccomp has no "unless the low 32 bits are".
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/memory.h"
#include "sandbox/seccomp/syscalls.h"

struct filter_options {
    uint32_t architecture; /* a libseccomp token */
    enum watch_level level;
    bool host_root;
    unsigned also_watched;    /* a bit for each call_kind, though the level does not watch it */
    bool watches_directories; /* see struct extra_traps */
    struct string_list allow, deny;
    bool seeded;
};

/* Each appends a BPF program to OUT. */
int filter_compile_allowlist(struct buffer *out, const struct filter_options *options, struct error *err);
int filter_compile_rules(struct buffer *out, const struct filter_options *options, struct error *err);
