/* Which of the caller's variables a policy lets the tool inherit. */
#include "plan/variables.h"

#include <fnmatch.h>
#include <string.h>

#include "plan/credentials.h"

const char *variables_match(const struct entry_list *patterns, const char *name)
{
    const char *match = NULL;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i].text;
        if (strcmp(pattern, name) == 0)
            return pattern;
        if (!match && (pattern[0] == name[0] || strchr("*?[\\", pattern[0])) &&
            fnmatch(pattern, name, 0) == 0)
            match = pattern;
    }
    return match;
}

const char *variables_inherit(struct arena *arena, const struct inherit_policy *policy, const char *name,
                              const char *value)
{
    const char *pattern = variables_match(&policy->paths, name);
    if (!pattern)
        pattern = variables_match(&policy->variables, name);
    if (!pattern || (strcmp(pattern, name) != 0 && credentials_named(name)))
        return NULL;
    const char *stripped = credentials_strip_urls(arena, value);
    return credentials_within(stripped) ? NULL : stripped;
}
