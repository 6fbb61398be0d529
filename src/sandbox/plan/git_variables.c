/* Filters the settings that git takes from the environment. */
#include "sandbox/plan/git_variables.h"

#include <stdlib.h>
#include <string.h>

#include "sandbox/plan/git_filter.h"
#include "sandbox/plan/planner.h"

enum {
    MAX_SETTINGS = 200
};

/* KEY is as in "url.https://host/.insteadOf". */
static bool item_of_key(struct git_item *out, struct arena *arena, const char *key, const char *value)
{
    char *section = arena_copy(arena, key), *first = strchr(section, '.'), *last = strrchr(section, '.');
    if (!first)
        return false;
    *first = *last = '\0';
    *out = (struct git_item){.section = section, .name = last + 1, .value = value};
    if (first != last)
        out->subsection = first + 1;
    return true;
}

struct git_config git_variables_pass(json_t *variables, struct arena *arena, char *const *environment)
{
    const char *count = environment_get(environment, "GIT_CONFIG_COUNT");
    struct git_config kept = {.tail = ""};
    for (size_t i = 0; count && i < strtoul(count, NULL, 10) && i < MAX_SETTINGS; i++) {
        const char *key = environment_get(environment, arena_printf(arena, "GIT_CONFIG_KEY_%zu", i));
        const char *value = environment_get(environment, arena_printf(arena, "GIT_CONFIG_VALUE_%zu", i));
        struct git_item item;
        if (!key || !value || !item_of_key(&item, arena, key, value))
            continue;
        enum git_filter_action action = git_filter_item(arena, &item, NULL);
        if (action != GIT_KEPT && action != GIT_STRIPPED)
            continue;
        environment_define(variables, arena_printf(arena, "GIT_CONFIG_KEY_%zu", kept.count),
                           git_item_key(arena, &item));
        environment_define(variables, arena_printf(arena, "GIT_CONFIG_VALUE_%zu", kept.count), item.value);
        LIST_ADD(arena, &kept, item);
        environment_define(variables, "GIT_CONFIG_COUNT", arena_printf(arena, "%zu", kept.count));
    }
    return kept;
}
