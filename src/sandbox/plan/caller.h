/* Who is calling, and who the tool will be. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/memory.h"

struct caller {
    uid_t uid, jail_uid;
    gid_t gid, jail_gid;
    bool host_root;        /* the tool's files will be root's, and root's files the tool's */
    const char *jail_name; /* the tool's user name */
    const char *home;      /* clean, never "/" */
    const char *real_home; /* the same without symbolic links: what `~` stands for */
    const char *cwd;
    const char *state; /* tooljail's state directory, which need not exist */
};

/* Fills OUT even when it fails, which it does only if the current directory is gone. */
int caller_identify(struct caller *out, struct arena *arena, struct error *err);
/* Its two halves. The second sets `jail_name`, which only a plan needs, and may ask a directory service. */
int caller_locate(struct caller *out, struct arena *arena, struct error *err);
void caller_find_name(struct caller *caller, struct arena *arena);
