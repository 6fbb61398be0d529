/* Which of the caller's variables a policy lets the tool inherit. */
#include "plan/variables.h"

#include <ctype.h>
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

/* Whether an argument has WORD, with a start and an end that FITS accepts. */
static bool mentions(char *const *argv, const char *word,
                     bool (*fits)(const char *argument, const char *at, char next))
{
    size_t length = strlen(word);
    for (; argv && *argv && length; argv++)
        for (const char *at = *argv; (at = strstr(at, word)); at += length)
            if (fits(*argv, at, at[length]))
                return true;
    return false;
}

static bool starts_word(const char *argument, const char *at)
{
    return at == argument || strchr(" \t\n;&|(`'\"", at[-1]);
}

static bool is_word(const char *argument, const char *at, char next)
{
    return starts_word(argument, at) && strchr(" \t\n;&|)`'\"<>", next);
}

static bool is_assignment(const char *argument, const char *at, char next)
{
    return starts_word(argument, at) && next == '=';
}

static bool is_use(const char *argument, const char *at, char next)
{
    static const char *const leads[] = {
        "$",        "${",        "env.",     "environ['",     "environ[\"",
        "ENV['",    "ENV[\"",    "ENV{",     "environ.get('", "environ.get(\"",
        "getenv('", "getenv(\"", "printenv "};
    if (isalnum((unsigned char)next) || next == '_')
        return false;
    for (size_t i = 0; i < COUNT(leads); i++) {
        size_t length = strlen(leads[i]);
        if ((size_t)(at - argument) >= length && strncmp(at - length, leads[i], length) == 0)
            return true;
    }
    return false;
}

bool variables_used_by(char *const *argv, const char *name)
{
    bool is_shells_own = strcmp(name, "_") == 0 || strcmp(name, "OLDPWD") == 0 || strcmp(name, "SHLVL") == 0;
    return !is_shells_own && mentions(argv, name, is_use) && !mentions(argv, name, is_assignment);
}

bool variables_command_has(char *const *argv, const char *word)
{
    return mentions(argv, word, is_word);
}
