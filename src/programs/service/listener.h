/* The listening socket: made here, or handed over by systemd. */
#pragma once

#include <stdbool.h>

#include "lib/base/memory.h"

struct listener {
    int fd;
    const char *path; /* absolute */
    bool inherited;   /* systemd's, so it outlives the service */
};

/* PATH is absolute, or NULL. With OPEN_TO_ALL, only the SO_PEERCRED check keeps other users out. */
int listener_open(struct listener *out, struct arena *arena, const char *path, bool open_to_all,
                  struct error *err);
void listener_close(struct listener *listener);
