/* Which of the caller's variables a policy lets the tool inherit. */
#include "sandbox/plan/variables.h"

#include <fnmatch.h>
#include <string.h>

#include "sandbox/plan/credentials.h"

enum {
    LONGEST_OPTIONS = 4096
};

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

/* The other options of a VALUE such as "-Xmx1g -Dhttp.proxyPassword=x"; or NULL if it is not plainly such. */
static const char *without_secret_options(struct arena *arena, const char *value)
{
    if (value[0] != '-' || strlen(value) > LONGEST_OPTIONS || strpbrk(value, "\"'\\"))
        return NULL;
    const char *kept = NULL;
    for (const char *option = value, *end; *option; option = end + strspn(end, " ")) {
        end = strstr(option, " -");
        /* The word after "--token" is its value, whatever it starts with. */
        const char *text = arena_copy_n(arena, option, end ? (size_t)(end - option) : strlen(option));
        if (!strpbrk(text, "= ") && credentials_named(text))
            return kept;
        end = option + strlen(text);
        if (!credentials_within(text))
            kept = kept ? arena_printf(arena, "%s %s", kept, text) : text;
    }
    return kept;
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
    /* In a list of directories, any word may stand before a colon. */
    bool is_list = stripped[0] == '/' && !strpbrk(stripped, "= \t");
    if (is_list || !credentials_within(stripped))
        return stripped;
    const char *rest = without_secret_options(arena, stripped);
    return rest && !credentials_within(rest) ? rest : NULL;
}
