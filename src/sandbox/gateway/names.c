/* The allowed names that the jail has asked for, each with the stand-in address of its slot. */
#include "sandbox/gateway/names.h"

#include <string.h>
#include <unistd.h>

static void add(struct names *names, const char *name)
{
    /* Should this fail, the name gets a second slot the next time, which is as good. */
    json_object_set_new(names->slot_of, name, json_integer((json_int_t)names->slots.count));
    LIST_ADD(&names->arena, &names->slots, arena_copy(&names->arena, name));
}

void names_init(struct names *out, const struct network_plan *plan, int shared)
{
    *out = (struct names){.slot_of = json_object(), .shared = shared};
    for (size_t i = 0; i < plan->names.count; i++)
        add(out, plan->names.items[i]);
}

bool names_address(struct names *names, const char *name, struct address *out)
{
    const json_t *found = json_object_get(names->slot_of, name);
    size_t slot = found ? (size_t)json_integer_value(found) : names->slots.count;
    if (!found) {
        if (slot == NETWORK_SLOT_LIMIT ||
            pwrite(names->shared, name, strlen(name), (off_t)slot * HOST_SIZE) < 0)
            return false;
        add(names, name);
    }
    *out = network_slot_address(slot);
    return true;
}

const char *names_find(const struct names *names, struct address address)
{
    size_t slot = network_address_slot(address);
    return slot < names->slots.count ? names->slots.items[slot] : NULL;
}

void names_free(struct names *names)
{
    json_decref(names->slot_of);
    arena_free(&names->arena);
}
