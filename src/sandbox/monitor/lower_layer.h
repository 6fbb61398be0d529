/*
 * What the tripwire's file system holds. It is the lower layer of the jail's own directories, so the kernel
 * asks it about each name that those lack. It has the directories that the jail was built with, and no file.
 */
#pragma once

#include <errno.h>
#include <stdatomic.h>

#include "sandbox/monitor/classify.h"
#include "sandbox/monitor/fuse.h"

enum {
    /*
     * The error for an absent name that the log may want. overlayfs would remember an ENOENT, and not ask
     * again. No tool sees this one: the tracer turns it into ENOENT. Nothing else in Linux gives it.
     */
    LOWER_LAYER_MISS = ENAVAIL
};

struct lower_directory {
    const char *path;  /* in the jail */
    const char *upper; /* the same directory, beneath JAIL_OWN */
    bool is_top;       /* of a mount */
};

/* Safe from any thread. Nothing here touches the overlay, whose locks a thread that waits for us may hold. */
struct lower_layer {
    struct classifier host; /* only for its `host_root` */
    int own;                /* JAIL_OWN */
    pthread_mutex_t lock;
    struct arena arena;
    struct string_list hidden; /* the patterns */
    LIST(struct lower_directory) directories;
    json_t *indices; /* of those: by path, and each top by its scratch name too */
    json_t *cleared; /* as keys; see lower_layer_clear */
    json_t *absent;  /* as keys: the names that got a plain ENOENT, of which overlayfs asks no more */
    atomic_bool has_lost_track; /* of those: there are too many */
};

struct lower_answer {
    struct fuse_reply reply;
    bool is_news;          /* the call that caused it may belong in the log */
    bool is_miss;          /* the reply is ENOENT, for which LOWER_LAYER_MISS may stand */
    bool is_cleared;       /* but only for a read */
    char absent[PATH_MAX]; /* the path, if overlayfs will remember an ENOENT that may hide news; else "" */
};

/* It keeps no pointer into the plan of FILES. Both descriptors stay the caller's. */
void lower_layer_init(struct lower_layer *out, const struct classifier *files, int own);
struct lower_answer lower_layer_answer(struct lower_layer *layer, const struct fuse_request *request);
/* These three keep `absent`. The list is a copy, or NULL. With a NULL PATH, all are dropped. */
void lower_layer_note_absent(struct lower_layer *layer, const char *path);
json_t *lower_layer_list_absent(struct lower_layer *layer);
void lower_layer_drop_absent(struct lower_layer *layer, const char *path);
/* From now on the absent PATH gives a change a plain ENOENT, without which the kernel would not create it. */
void lower_layer_clear(struct lower_layer *layer, const char *path);
bool lower_layer_is_cleared(struct lower_layer *layer, const char *path);
/* Opens what the upper layer has at PATH, whose parent this one must have. */
int lower_layer_open_upper(struct lower_layer *layer, const char *path, int flags);
/* Returns false if it has too many. */
bool lower_layer_add_directory(struct lower_layer *layer, const char *path);
/* With those beneath it. PATH is then cleared. */
void lower_layer_remove_directory(struct lower_layer *layer, const char *path, bool is_empty);
/* Whether it has a directory at PATH, which overlayfs then will not rename. */
bool lower_layer_has(struct lower_layer *layer, const char *path);
/* Whether a `hide` pattern matches PATH, or names something beneath it. */
bool lower_layer_guards(const struct lower_layer *layer, const char *path);
void lower_layer_free(struct lower_layer *layer);
