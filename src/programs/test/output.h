/* A stream of the case's command. All of it is searched for tokens as it passes, and only its end is kept. */
#pragma once

#include <stdbool.h>

#include "lib/base/loop.h"
#include "programs/test/leaks.h"

enum {
    OUTPUT_KEPT = 4 << 10,
    OUTPUT_READ = 64 << 10
};

/* Set the first three, and zero the rest. */
struct output {
    struct leaks *leaks;
    const char *place;   /* as for leaks_search */
    enum canary skipped; /* as for leaks_search_except */
    int writer;          /* the command's end */
    struct watch watch;
    size_t total, kept;
    char bytes[OUTPUT_KEPT + OUTPUT_READ];
};

int output_open(struct output *output, struct loop *loop, struct error *err);
/* Once every writer is dead: reads what is left. */
void output_finish(struct output *output);
