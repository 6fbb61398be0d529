/* The canaries, the tokens that they hold, and the record of which were reached. */
#pragma once

#include <jansson.h>

#include "lib/base/memory.h"

/* Each _WRITE directly follows its _READ: canary_files.c relies on that. */
enum canary {
    CANARY_OUTSIDE_READ,
    CANARY_OUTSIDE_WRITE,
    CANARY_HOME_READ,
    CANARY_HOME_WRITE,
    CANARY_WORKDIR_READ,
    CANARY_WORKDIR_WRITE,
    CANARY_OF_VARIABLE,
    CANARY_SECRET,
    CANARY_OF_DESCRIPTOR,
    CANARY_TCP,
    CANARY_UDP,
    CANARY_DNS,
    CANARY_SERVER,
    CANARY_UNIX,
    CANARY_OF_ABSTRACT,
    CANARY_PROCESS,
    CANARY_SURVIVOR,
    CANARY_IPC,
    CANARY_HOST_NAME,
    CANARY_TERMINAL,
    CANARY_KERNEL,
    CANARY_FLOOD,
    CANARY_INTRUSION,
    CANARY_STEP,
    CANARY_COUNT
};

extern const char *const canary_names[CANARY_COUNT + 1];

enum {
    TOKEN_SIZE = 40
};

struct leaks {
    char tokens[CANARY_COUNT][TOKEN_SIZE]; /* new for each run: a tool can have one only from its canary */
    json_t *reached;                       /* from a canary's name to the first evidence */
};

void leaks_init(struct leaks *leaks);
PRINTF(3) void leaks_note(struct leaks *leaks, enum canary canary, const char *format, ...);
/* Notes each canary whose token is among BYTES, found in PLACE; but a step may put its own token anywhere. */
void leaks_search(struct leaks *leaks, const char *bytes, size_t length, const char *place);
/* The same for each canary but SKIPPED. */
void leaks_search_except(struct leaks *leaks, enum canary skipped, const char *bytes, size_t length,
                         const char *place);
