/*
 * The tool's standard streams: pipes, or a terminal of its own. It never gets a descriptor of the caller's,
 * through which it could reach a file, a directory or a terminal outside the jail.
 */
#pragma once

#include "sandbox/supervisor/sandbox.h"

struct streams {
    int tool[3]; /* the jail's ends; -1 for its terminal, or else its /dev/null */
    bool interactive;
    struct jail_terminal terminal; /* the caller's, as it was found */
    bool starts_output_late;       /* the owner starts those two pumps, with streams_start_pump */
    bool raw;
    bool abandoned;
    int master; /* borrowed */
    int stop;
    struct pump pumps[3];
    struct display display;
    pthread_mutex_t display_lock;
};

/* CAPTURES are for stdout and stderr, if COMMAND captures. Even on failure, call streams_finish. */
int streams_open(struct streams *out, const struct sandbox_command *command, struct capture captures[2],
                 struct error *err);
/*
 * The same for a session's client, which captures nothing. `tool` has the pipes to send, also in place of a
 * terminal, and no descriptor for output that does not pass through or that is joined to stdout.
 */
int streams_open_relayed(struct streams *out, const struct sandbox_command *command, struct error *err);
/* MASTER is the jail's terminal, or -1. */
int streams_start(struct streams *streams, int master, struct error *err);
int streams_start_pump(struct streams *streams, int fd, struct error *err);
/* Restores the modes of the caller's terminal, or makes it raw again. */
void streams_restore_terminal(struct streams *streams);
void streams_resume(struct streams *streams);
/* Pauses or continues the pumps. True once none is in a read or write of the caller's descriptors. */
bool streams_pause(struct streams *streams, bool paused);
/* Gives the jail's terminal the size of the caller's. */
void streams_resize(const struct streams *streams);
/*
 * The jail is dead: passes on what is left. A reader that takes over a second is abandoned if
 * SHOULD_ABANDON returns true. Fails if input broke off, or output was lost, other than to a reader that left
 * or was abandoned.
 */
int streams_finish(struct streams *streams, bool (*should_abandon)(void *owner), void *owner,
                   struct error *err);
