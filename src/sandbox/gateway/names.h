/* The allowed names that the jail has asked for, each with the stand-in address of its slot. */
#pragma once

#include <jansson.h>

#include "lib/policy/network_plan.h"

struct names {
    struct arena arena;
    struct string_list slots;
    json_t *slot_of; /* each name */
    int shared;      /* -1, or the file from which the supervisor reads the slots that PLAN does not hold */
};

/* Before confinement, since jansson opens /dev/urandom to seed its hash tables. */
void names_init(struct names *out, const struct network_plan *plan, int shared);
/* NAME's address, which never changes. False if NAME is new and every slot is taken. */
bool names_address(struct names *names, const char *name, struct address *out);
/* The name that ADDRESS stands for, or NULL. */
const char *names_find(const struct names *names, struct address address);
void names_free(struct names *names);
