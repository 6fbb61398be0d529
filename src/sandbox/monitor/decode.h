/* Decodes a watched system call's arguments into file accesses, or a network address. */
#pragma once

#include "sandbox/monitor/connect.h"
#include "sandbox/monitor/lookup.h"
#include "sandbox/seccomp/syscalls.h"

struct trapped_call;

/* Up to two file accesses, or one Internet address. */
struct decoded {
    size_t access_count;
    struct access accesses[2];
    char paths[2][PATH_MAX];
    struct file_lookup lookups[2];
    uint64_t open_flags; /* of an open that has an access */
    bool is_descriptor;  /* its one access is to an open file, whose path is link-free */
    bool is_too_long;    /* a path was left out that the kernel may yet resolve */
    bool has_attempt;
    struct connect_attempt attempt;
};

/* What cannot be read is left out: the kernel will most likely fail on it too. */
void decode_call(struct decoded *out, const struct trapped_call *trapped);
/* The same for a CALL_LIST, as the open of its directory. */
void decode_listing(struct decoded *out, const struct trapped_call *trapped);
