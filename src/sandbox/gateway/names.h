/* The allowed names that the jail has asked for, each with the stand-in address of its slot. */
#pragma once

#include <jansson.h>

#include "lib/policy/network_plan.h"

enum {
    NAMES_TTL_SECONDS = 3600
};

struct name_slot {
    char name[HOST_SIZE];
    uint64_t used_us;
};

struct names {
    struct arena arena;
    LIST(struct name_slot *) slots;
    size_t planned;  /* how many slots are the plan's */
    json_t *slot_of; /* each name */
    int shared;      /* -1, or the file from which the supervisor reads the slots that PLAN does not hold */
};

/* Before confinement, since jansson opens /dev/urandom to seed its hash tables. */
void names_init(struct names *out, const struct network_plan *plan, int shared);
/* Takes the names that network_plan_extend has added. */
void names_follow_plan(struct names *names, const struct network_plan *plan);
/*
 * NAME's address. When every slot is taken, a new name gets one that has not been used for as long as an
 * answer may be cached, so that a session never runs out for good. False if there is none.
 */
bool names_address(struct names *names, const char *name, struct address *out);
/* The name that ADDRESS stands for, or NULL. That counts as a use. */
const char *names_find(const struct names *names, struct address address);
void names_free(struct names *names);
