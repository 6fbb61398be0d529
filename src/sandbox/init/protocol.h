/*
 * What passes between a supervisor and tooljail-init. This is the only header of init's that other programs
 * include.
 *
 * The supervisor executes `tooljail-init INIT_PROTOCOL_ID` as PID 1 of new user, PID and cgroup namespaces,
 * with its ids mapped, every capability, no environment, and a SOCK_SEQPACKET socket at INIT_CONTROL_FD.
 *
 *     JAIL_BUILD  -->
 *                 <--  INIT_SOCKETS..., INIT_TRIPWIRE if one is wanted, INIT_BUILT
 *     JAIL_EXEC   -->
 *                 <--  INIT_STARTED, and later INIT_EXITED or INIT_NO_EXEC
 *     JAIL_FINISH -->
 *                 <--  INIT_DONE
 *
 * INIT_FAILED can take the place of any report, and is the last. An init of another version sends one byte
 * instead, and exits.
 *
 * A session takes no JAIL_EXEC there. For each command it takes a JAIL_FORK on the socket JAIL_LAUNCHER, and
 * answers with INIT_STARTED or INIT_NOT_STARTED. The new process then takes the JAIL_EXEC on its JAIL_GATE.
 * The launcher reports its end as INIT_EXITED, INIT_NO_EXEC or INIT_NOT_STARTED, each with its `tool`.
 *
 * The first two requests each bring a message in a file. A message is a sequence of numbers (uint64_t) and
 * blobs (a number for the length, the bytes, and a NUL). spec.c has their order and their bounds.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <termios.h>

#include "lib/base/error.h"

#define INIT_PROGRAM "tooljail-init"

enum {
    INIT_CONTROL_FD = 3,
    INIT_MESSAGE_LIMIT = 1 << 30
};

struct jail_request {
    enum jail_request_type {
        JAIL_BUILD, /* with the message of a jail_spec; `value` says whether a tripwire is wanted */
        JAIL_EXEC,  /* with the message of a command_spec, and its streams; in a session `value` is its umask
                     */
        JAIL_FORK,  /* with the message of what confines a command; its JAIL_EXEC has the rest */
        JAIL_SIGNAL_TOOL, /* sends the signal `value` to the tool's process group */
        JAIL_SIGNAL_ALL,
        JAIL_REPAIR, /* mounts again the masks that have dropped off */
        JAIL_MASK,   /* masks the file that is attached; `value` says whether to hide it */
        JAIL_FORGET, /* has the tripwire's overlay look its names up anew */
        JAIL_PING,   /* with a socket, for a byte */
        /* For a session, as the host changes. */
        JAIL_UPDATE, /* with the message of an update_spec, and a socket for a byte or a struct error */
        JAIL_OPEN_SKELETON, /* with a socket, for a writable copy of the mount numbered `value` */
        JAIL_REFRESH,       /* with a socket, for a byte once the overlays will look their names up anew */
        JAIL_IDLE,          /* `value` says whether the tool has no process, so that no mask needs repair */
        JAIL_FINISH,
    } type;
    int value;
    pid_t tool;        /* in a session, for JAIL_SIGNAL_TOOL: as INIT_STARTED gave it */
    rlim_t open_files; /* in a session, for JAIL_EXEC: the caller's soft limit, or 0 */
};

/* The descriptors that only init can open. Any but the first three may be -1. */
enum jail_handle {
    /* With INIT_BUILT. */
    JAIL_ROOT,
    JAIL_PROC,
    JAIL_SCRATCH,
    JAIL_SYSV_SHM,
    JAIL_OVERLAY, /* a socket; see copy_up.h */
    JAIL_PAIRS,   /* a socket that gives socket pairs for `seed`; see network_serve */
    JAIL_REVIEW,  /* a socket that takes a struct review_mount_request */
    JAIL_MOUNTS,  /* of a staged workdir: the namespace, which keeps the jail's mounts once init has exited */
    JAIL_LAUNCHER, /* of a session: a socket */
    /* With INIT_TRIPWIRE. */
    JAIL_FUSE,  /* the device, of which init keeps no copy */
    JAIL_LAYER, /* the root of that file system */
    JAIL_OWN,   /* INIT_OWN_DIRECTORY */
    /* With INIT_STARTED. */
    JAIL_MARKER, /* in a session: the UTS namespace that the command's processes have, and no others */
    JAIL_PIDFD,  /* in a session: of the command's first process */
    JAIL_GATE,   /* in a session: a socket, on which that waits for a JAIL_EXEC, and for 8 other bytes */
    JAIL_TERMINAL,
    JAIL_LISTENER,
    JAIL_HANDLES
};

struct jail_report {
    enum {
        INIT_SOCKETS,     /* with the next of the network's sockets */
        INIT_TRIPWIRE,    /* with no handle if the host allows none; or else init waits for it to be served */
        INIT_BUILT,       /* `code` says whether the tripwire is in place */
        INIT_STARTED,     /* the tool's process is confined and about to exec */
        INIT_NOT_STARTED, /* `error`; the session goes on */
        INIT_FAILED,      /* `error` */
        INIT_EXITED,  /* `code` and `status`, as from waitid(2). Only in a session is it reaped, with `usage`
                       */
        INIT_NO_EXEC, /* `error` */
        INIT_DONE,    /* every other process is dead; `usage` */
    } type;
    unsigned handles; /* one bit for each jail_handle that is attached */
    pid_t tool;       /* the command's first process, as the jail counts */
    int code, status;
    dev_t empty_device; /* with INIT_BUILT: of INIT_EMPTY_FILE, and so of each mask that hides */
    struct rusage usage;
    struct error error;
};

enum init_mount_kind {
    INIT_MOUNT_LINK,     /* a symbolic link; `source` is its target */
    INIT_MOUNT_FILE,     /* a generated file; `source` is its contents */
    INIT_MOUNT_SKELETON, /* an empty, read-only tmpfs that holds mount points */
    INIT_MOUNT_SCRATCH,  /* a directory of the scratch tmpfs */
    INIT_MOUNT_BIND,     /* `source` on the host, as are the next two */
    INIT_MOUNT_OVERLAY,  /* with its upper layer in scratch space */
    INIT_MOUNT_STAGED,   /* an overlay with its upper layer in `layers` */
    INIT_MOUNT_PROC,
    INIT_MOUNT_PTS,
    INIT_MOUNT_KINDS
};

enum init_socket_kind {
    INIT_SOCKET_DNS,      /* UDP, bound to its address */
    INIT_SOCKET_DIAG,     /* sock_diag(7) */
    INIT_SOCKET_LISTENER, /* TCP */
    INIT_SOCKET_SYNS,     /* raw; gets the SYNs for the earlier listeners of its family */
    INIT_SOCKET_PUBLISH,  /* see network_serve */
    INIT_SOCKET_SESSION,  /* in place of that; takes a struct network_request. Never for the gateway */
    INIT_SOCKET_KINDS
};

/* The reply is a struct error, whose message is empty on success, with the sockets. */
struct network_request {
    enum network_action {
        NETWORK_OPEN_TCP,  /* a new socket of `family` */
        NETWORK_OPEN_DIAG, /* sock_diag(7) */
        NETWORK_LISTEN,    /* a listener, and the raw socket for its SYNs unless the host forbids one */
        NETWORK_ADD_ROUTE, /* makes the range local */
    } action;
    int family;
    uint8_t address[16]; /* IPv4 uses the first four */
    uint16_t port, prefix_length;
};

/* NETWORK_RESOLVER_ADDRESS in NETWORK_OWN_RANGE. Init adds it to loopback before any message has come. */
#define INIT_OWN_ADDRESS 198, 18, 0, 1
#define INIT_OWN_PREFIX 15

/* How a terminal of the jail's own starts out. */
struct jail_terminal {
    struct termios modes;
    struct winsize size;
};

/* Init's own directory, relative to the jail's root. See root.h. */
#define INIT_PRIVATE_PATH "dev/.tooljail"

/* In scratch space. It has each INIT_MOUNT_SCRATCH, and under a tripwire each INIT_MOUNT_SKELETON too. */
#define INIT_OWN_DIRECTORY "own"

/* What a mask shows: an empty file and an empty directory, of mode 0. The tripwire has them too, at its top.
 */
#define INIT_EMPTY_FILE "file"
#define INIT_EMPTY_DIRECTORY "directory"

/* The directories of an overlay's layers. */
#define OVERLAY_UPPER "upper"
#define OVERLAY_WORK "work"
/* The attribute of an upper directory that shuts the lower one out. */
#define OVERLAY_OPAQUE "user.overlay.opaque"

/* In scratch space. Beneath REVIEW_TREE each copy has the path that its name has beneath the workdir. */
#define REVIEW_DIRECTORY "review"
#define REVIEW_TREE "tree"

/* The reply is an errno value, or 0. */
struct review_mount_request {
    enum review_mount_action {
        REVIEW_OPEN,       /* makes REVIEW_DIRECTORY, and returns two mounts of it: writable, and read-only */
        REVIEW_MOUNT_COPY, /* mounts the copy on the name */
        REVIEW_MAKE_ABSENT, /* mounts on the name something for which every call fails with ENOENT */
        REVIEW_UNLINK,      /* a file or an empty directory of the workdir's */
    } action;
    char path[PATH_MAX];
};
