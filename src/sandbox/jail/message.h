/* Encodes a jail and a command as the two messages that init takes. See init/protocol.h. */
#pragma once

#include "lib/policy/network_plan.h"
#include "sandbox/init/protocol.h"
#include "sandbox/jail/filter.h"
#include "sandbox/plan/plan.h"

struct jail_config {
    const struct plan *plan;
    const struct network_plan *network;
    const char *layers; /* the directory of a staged workdir's layers, or NULL */
    int landlock_abi;   /* 0: go without */
    bool seeded, reviews, is_session, wants_tripwire;
};

struct jail_command {
    char *const *argv, *const *environment;
    const char *cwd;
    int stdio[3];                         /* -1: the jail's own terminal, or with none its /dev/null */
    const struct jail_terminal *terminal; /* or NULL for none */
    rlim_t processes, open_files;
    struct filter_request filter;
    mode_t umask;           /* only in a session, as is the next */
    rlim_t soft_open_files; /* or 0 for init's */
};

/* As struct update_spec. Each list is sorted. */
struct jail_update {
    struct ruled_paths masks, pins, stricter, stale;
};

void message_encode_update(struct buffer *out, const struct jail_update *update);
void message_encode_jail(struct buffer *out, const struct jail_config *config);
void message_encode_command(struct buffer *out, const struct jail_command *command,
                            const struct filter_programs *filter);
/* The two halves of that, which a session sends apart. */
void message_encode_program(struct buffer *out, const struct jail_command *command);
void message_encode_confinement(struct buffer *out, const struct jail_terminal *terminal,
                                const struct policy *policy, const struct filter_programs *filter);
