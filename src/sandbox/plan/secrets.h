/* Decides whether a file of the project is a secret, for `workdir.secrets`. */
#pragma once

#include "sandbox/plan/plan.h"

struct secret_file {
    bool is_secret;
    const char *copy; /* or NULL: its text without the credentials, which the tool may have */
    struct buffer bytes;
    const char *mark; /* the key that records that a jail has had these bytes (marks.h); NULL if unread */
};

#define AUTO_SECRET __attribute__((cleanup(secret_free)))

/* Decides by KIND, from its name, and by its contents alone. FILE is from resolve_open. */
struct secret_file secret_read(struct arena *arena, enum secret_kind kind, const char *path, int file);
/* The key of the mark which records that a jail has had some secret of this SIZE. */
const char *secret_size_mark(struct arena *arena, size_t size);
void secret_free(struct secret_file *secret);
/* Whether the policy grants the link-free PATH by its own name, which exposes even a secret. */
bool secret_is_granted(const struct plan *plan, const char *path);
/* The rule that hides the one at PATH. Its hint is for a read. */
struct rule secret_rule(struct arena *arena, const char *path);
