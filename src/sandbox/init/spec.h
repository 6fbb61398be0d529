/* Init's two messages, decoded and checked. Each `path` and `workdir` is clean, and fits PATH_MAX. */
#pragma once

#include <linux/filter.h>
#include <sys/stat.h>

#include "lib/base/memory.h"
#include "sandbox/init/protocol.h"

struct mount_spec {
    const char *path;
    enum init_mount_kind kind;
    const char *source;
    size_t source_length;
    const char *scratch_name; /* of its directory in scratch space, if its kind has one */
    mode_t type;              /* S_IFDIR and the like */
    dev_t device;             /* with `inode`: what `source` was when planned */
    ino_t inode;
    bool writable, allows_devices; /* of a bind mount */
    bool owner_only;               /* of a scratch directory: mode 0700, not 01777 */
    bool optional;                 /* the jail goes without it if it is out of reach */
    bool make_point;               /* its mount point lies in the jail's own space, not in the user's tree */
    uint64_t landlock_rights;
};

/* A mask is a read-only mount over a path. A pin, which uses two fields, keeps a name from being moved. */
struct mask_spec {
    const char *path;
    const char *key;       /* of the policy, for errors */
    bool hides;            /* it shows an empty file or directory of mode 0 */
    const char *copy;      /* or NULL: a text that it shows in place of the file's */
    const char *copy_name; /* of the file in scratch space that holds that text */
};

/* Sorted by path_compare. */
struct mask_specs {
    struct mask_spec *items;
    size_t count;
};

/* A session's masks and pins, in the place of those that it has. */
struct update_spec {
    struct mask_specs masks, pins;
    struct mask_specs stricter; /* of those, the ones to mount on whatever is there */
    struct mask_specs stale;    /* by `path` alone: one for each mount that is to go */
};

struct address_spec {
    int family;        /* AF_INET or AF_INET6 */
    uint8_t bytes[16]; /* IPv4 uses the first four */
};

struct route_spec {
    struct address_spec address;
    uint8_t prefix_length;
};

struct socket_spec {
    enum init_socket_kind kind;
    struct address_spec address;
    uint16_t port;
};

struct network_spec {
    struct route_spec *routes; /* to be made local */
    size_t route_count;
    struct socket_spec *sockets; /* in the order in which the supervisor gets them */
    size_t socket_count;
};

struct jail_spec {
    const char *hostname, *workdir;
    const char *layers;    /* the host's directory for a staged workdir's layers, or NULL */
    const char *kept_home; /* the host's directory that is the jail's home, or NULL; for errors */
    uint64_t scratch_size; /* UINT64_MAX: the kernel's default */
    bool workdir_read_only, is_session;
    bool wants_tripwire;                        /* from the request, not the message */
    bool serves_pairs, serves_review;           /* whether there is a JAIL_PAIRS, and a JAIL_REVIEW */
    uint64_t landlock_handled, landlock_scoped; /* with no right handled, there is no ruleset */
    struct mount_spec *mounts;                  /* the first is the root */
    size_t mount_count;
    struct mask_specs masks, pins;
    struct network_spec network;
};

/* A program of length 0 is absent. */
struct filter_spec {
    struct sock_fprog allowlist; /* absent if init was started under one */
    struct sock_fprog rules;
    bool listens;               /* `rules` need a listener */
    struct sock_fprog fallback; /* rules that need none, for when an ancestor has the only one */
    const char *listener_need;  /* or NULL: why the policy cannot do without, as in "has a seed" */
};

struct command_spec {
    char **argv, **environment;
    const char *cwd;
    bool has_stream[3];             /* one that is not sent is the terminal, or for stdin /dev/null */
    struct jail_terminal *terminal; /* or NULL */
    rlim_t processes, open_files;
    bool fixed_addresses;
    struct filter_spec filter;
};

/* OUT points into ARENA and BYTES. */
int spec_decode_jail(struct jail_spec *out, struct arena *arena, const char *bytes, size_t length,
                     struct error *err);
int spec_decode_update(struct update_spec *out, struct arena *arena, const char *bytes, size_t length,
                       struct error *err);
int spec_decode_command(struct command_spec *out, struct arena *arena, const char *bytes, size_t length,
                        struct error *err);
/* The same in two messages, for a session: first the terminal, the seed and the filter, and then the rest. */
int spec_decode_confinement(struct command_spec *out, struct arena *arena, const char *bytes, size_t length,
                            struct error *err);
int spec_decode_program(struct command_spec *out, struct arena *arena, const char *bytes, size_t length,
                        struct error *err);
