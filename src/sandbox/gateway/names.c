/* The allowed names that the jail has asked for, each with the stand-in address of its slot. */
#include "sandbox/gateway/names.h"

#include <search.h>
#include <string.h>
#include <unistd.h>

struct named_slot {
    const char *name;
    size_t slot;
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct named_slot *)a)->name, ((const struct named_slot *)b)->name);
}

static void add(struct names *names, const char *name)
{
    struct named_slot *entry = arena_alloc(&names->arena, sizeof *entry);
    *entry = (struct named_slot){arena_copy(&names->arena, name), names->slots.count};
    LIST_ADD(&names->arena, &names->slots, entry->name);
    /* Should this fail, the name gets a second slot the next time, which is as good. */
    tsearch(entry, &names->tree, compare);
}

void names_init(struct names *out, const struct network_plan *plan, int shared)
{
    *out = (struct names){.shared = shared};
    for (size_t i = 0; i < plan->names.count; i++)
        add(out, plan->names.items[i]);
}

bool names_address(struct names *names, const char *name, struct address *out)
{
    struct named_slot *const *found = tfind(&(struct named_slot){.name = name}, &names->tree, compare);
    size_t slot = found ? (*found)->slot : names->slots.count;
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

static void leave_to_arena(void *entry)
{
    (void)entry;
}

void names_free(struct names *names)
{
    tdestroy(names->tree, leave_to_arena);
    arena_free(&names->arena);
}
