/* Packs what init is told. */
#include "sandbox/jail/spec.h"

#include "lib/base/parcel.h"

/* The place of FIELD in the TYPE that is at PLACE. */
#define AT(place, type, field) ((place) + offsetof(type, field))

static void follow_texts(struct parcel *parcel, size_t place, size_t count)
{
    size_t texts = parcel_follow(parcel, place, count * sizeof(char *));
    for (size_t i = 0; i < count; i++)
        parcel_follow_text(parcel, texts + i * sizeof(char *));
}

static void follow_names(struct parcel *parcel, size_t place, const struct entry_list *list)
{
    size_t entry =
        parcel_follow(parcel, AT(place, struct entry_list, items), list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++, entry += sizeof *list->items)
        parcel_follow_text(parcel, AT(entry, struct entry, text));
}

static void follow_ruled_paths(struct parcel *parcel, size_t place, const struct ruled_paths *list)
{
    size_t item =
        parcel_follow(parcel, AT(place, struct ruled_paths, items), list->count * sizeof *list->items);
    for (size_t i = 0; i < list->count; i++, item += sizeof *list->items) {
        parcel_follow_text(parcel, AT(item, struct ruled_path, path));
        size_t rule = parcel_follow(parcel, AT(item, struct ruled_path, rule), sizeof(struct rule));
        parcel_follow_text(parcel, AT(rule, struct rule, key));
        parcel_follow_text(parcel, AT(rule, struct rule, copy));
    }
}

static void follow_plan(struct parcel *parcel, const struct plan *plan)
{
    size_t place = parcel_follow(parcel, offsetof(struct jail_spec, plan), sizeof *plan);
    parcel_follow_text(parcel, AT(place, struct plan, workdir));
    parcel_follow_text(parcel, AT(place, struct plan, cwd));
    parcel_follow_text(parcel, AT(place, struct plan, home));
    parcel_follow_text(parcel, AT(place, struct plan, hostname));
    follow_texts(parcel, AT(place, struct plan, environment.items), plan->environment.count);
    follow_ruled_paths(parcel, AT(place, struct plan, masks), &plan->masks);
    follow_ruled_paths(parcel, AT(place, struct plan, pins), &plan->pins);
    size_t mount = parcel_follow(parcel, AT(place, struct plan, mounts.items),
                                 plan->mounts.count * sizeof(struct mount));
    for (size_t i = 0; i < plan->mounts.count; i++, mount += sizeof(struct mount)) {
        parcel_follow_text(parcel, AT(mount, struct mount, path));
        if (plan->mounts.items[i].kind == MOUNT_FILE)
            parcel_follow(parcel, AT(mount, struct mount, source), plan->mounts.items[i].size);
        else
            parcel_follow_text(parcel, AT(mount, struct mount, source));
    }
}

static void follow_network(struct parcel *parcel, const struct network_plan *plan)
{
    size_t place = parcel_follow(parcel, offsetof(struct jail_spec, network), sizeof *plan);
    parcel_follow(parcel, AT(place, struct network_plan, listeners.items),
                  plan->listeners.count * sizeof *plan->listeners.items);
    parcel_follow(parcel, AT(place, struct network_plan, routes.items),
                  plan->routes.count * sizeof *plan->routes.items);
}

int spec_pack(const struct jail_spec *spec)
{
    AUTO_PARCEL struct parcel parcel = {0};
    size_t words = 0;
    while (spec->argv[words++])
        continue;
    parcel_start(&parcel, spec, sizeof *spec);
    follow_plan(&parcel, spec->plan);
    follow_network(&parcel, spec->network);
    follow_names(&parcel, offsetof(struct jail_spec, syscalls.allow), &spec->syscalls.allow);
    follow_names(&parcel, offsetof(struct jail_spec, syscalls.deny), &spec->syscalls.deny);
    parcel_follow_text(&parcel, offsetof(struct jail_spec, layers));
    follow_texts(&parcel, offsetof(struct jail_spec, argv), words);
    parcel_follow(&parcel, offsetof(struct jail_spec, terminal), sizeof *spec->terminal);
    return parcel_seal(&parcel);
}
