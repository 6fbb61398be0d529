/* The allowed names that the jail has asked for, each with the stand-in address of its slot. */
#include "sandbox/gateway/names.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"

/* SLOT is taken, or is the next. */
static void assign(struct names *names, size_t slot, const char *name)
{
    if (slot == names->slots.count)
        LIST_ADD(&names->arena, &names->slots, arena_alloc(&names->arena, sizeof(struct name_slot)));
    else
        json_object_del(names->slot_of, names->slots.items[slot]->name);
    snprintf(names->slots.items[slot]->name, HOST_SIZE, "%s", name);
    /* Should this fail, the name gets a second slot the next time, which is as good. */
    json_object_set_new(names->slot_of, name, json_integer((json_int_t)slot));
}

void names_follow_plan(struct names *names, const struct network_plan *plan)
{
    for (; names->planned < plan->names.count; names->planned++)
        assign(names, names->planned, plan->names.items[names->planned]);
}

void names_init(struct names *out, const struct network_plan *plan, int shared)
{
    *out = (struct names){.slot_of = json_object(), .shared = shared};
    names_follow_plan(out, plan);
}

/* Or NETWORK_SLOT_LIMIT. */
static size_t free_slot(const struct names *names)
{
    if (names->slots.count < NETWORK_SLOT_LIMIT)
        return names->slots.count;
    uint64_t now = clock_now_us();
    size_t slot = names->planned;
    while (slot < NETWORK_SLOT_LIMIT &&
           now - names->slots.items[slot]->used_us <= NAMES_TTL_SECONDS * UINT64_C(1000000))
        slot++;
    return slot;
}

bool names_address(struct names *names, const char *name, struct address *out)
{
    const json_t *found = json_object_get(names->slot_of, name);
    size_t slot = found ? (size_t)json_integer_value(found) : free_slot(names);
    if (!found) {
        if (slot == NETWORK_SLOT_LIMIT ||
            pwrite(names->shared, name, strlen(name) + 1, (off_t)slot * HOST_SIZE) < 0)
            return false;
        assign(names, slot, name);
    }
    names->slots.items[slot]->used_us = clock_now_us();
    *out = network_slot_address(slot);
    return true;
}

const char *names_find(const struct names *names, struct address address)
{
    size_t slot = network_address_slot(address);
    if (slot >= names->slots.count)
        return NULL;
    names->slots.items[slot]->used_us = clock_now_us();
    return names->slots.items[slot]->name;
}

void names_free(struct names *names)
{
    json_decref(names->slot_of);
    arena_free(&names->arena);
}
