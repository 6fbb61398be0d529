/* Finds the grants of a policy that one of its rules makes useless. */
#include "plan/unused.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"

struct grant {
    const struct entry *entry;
    const char *real; /* with its links resolved */
    bool writes, optional;
};

struct rule_list {
    const char *section, *key, *effect;
    const struct entry_list *entries;
    const char *anchor; /* of relative patterns, or NULL */
    bool only_writes;
};

static bool covers(const struct rule_list *rules, const char *pattern, const struct grant *grant)
{
    char target[PATH_MAX];
    if (rules->anchor)
        return path_within(grant->real, rules->anchor) &&
               glob_covers(pattern, grant->real + strlen(rules->anchor));
    if (glob_covers(pattern, grant->entry->text) || glob_covers(pattern, grant->real))
        return true;
    /* A rule holds for the target of a link that it names. */
    return !grant->optional && realpath(pattern, target) && path_within(grant->real, target);
}

/* As it would be typed in a flow list. */
static void add_pattern(struct buffer *out, const char *pattern, const char *home)
{
    AUTO_ARENA struct arena arena = {0};
    if (path_within(pattern, home))
        pattern = arena_printf(&arena, "~%s", pattern + strlen(home));
    if (!strpbrk(pattern, "*?[]{},:#&!|>%@`'\"\\ ")) {
        buffer_add_text(out, pattern);
        return;
    }
    AUTO_JSON json_t *text = text_json(pattern);
    AUTO_FREE char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    buffer_add_text(out, quoted ? quoted : pattern);
}

static void check_grant(struct notices *out, const struct grant *grant, const struct rule_list *rules,
                        const char *home)
{
    AUTO_BUFFER struct buffer patterns = {0};
    const char *origin = NULL;
    for (size_t i = 0; i < rules->entries->count && (grant->writes || !rules->only_writes); i++) {
        const struct entry *rule = &rules->entries->items[i];
        /* One policy may well offer what is present, and hide a part of it. */
        if ((grant->optional && strcmp(rule->origin, grant->entry->origin) == 0) ||
            !covers(rules, rule->text, grant))
            continue;
        buffer_add_text(&patterns, origin ? ", " : "");
        add_pattern(&patterns, rule->text, home);
        origin = rule->origin;
    }
    if (origin)
        notices_printf(
            out, "grant_unused", grant->entry->text,
            "the grant of %s (from %s) has no effect, as the policy '%s' %s; to lift that, put in a "
            "policy: %s: {%s: {remove: [%s]}}",
            grant->entry->text, grant->entry->origin, origin, rules->effect, rules->section, rules->key,
            buffer_text(&patterns));
}

void unused_find(struct notices *out, const struct policy *policy, const char *home, const char *workdir)
{
    const struct filesystem_policy *files = &policy->filesystem;
    const struct {
        const struct entry_list *entries;
        bool writes, optional;
    } grants[] = {{&files->read, false, false},
                  {&files->write, true, false},
                  {&files->read_if_present, false, true},
                  {&files->write_if_present, true, true},
                  {&files->overlay, false, true}};
    const struct rule_list rules[] = {
        {"filesystem", "hide", "hides it", &files->hide, NULL, false},
        {"workdir", "hide", "hides it", &policy->workdir.hide, workdir, false},
        {"workdir", "protect", "protects it", &policy->workdir.protect, workdir, true},
        {"workdir", "review", "holds its changes for review", &policy->workdir.review, workdir, true},
    };
    for (size_t i = 0; i < COUNT(grants); i++) {
        for (size_t j = 0; j < grants[i].entries->count; j++) {
            char real[PATH_MAX];
            struct grant grant = {&grants[i].entries->items[j], real, grants[i].writes, grants[i].optional};
            /* What a later policy hides of the shipped offers, it means to. */
            if ((grant.optional && strcmp(grant.entry->origin, "default") == 0) ||
                !realpath(grant.entry->text, real))
                continue;
            for (size_t k = 0; k < COUNT(rules); k++)
                check_grant(out, &grant, &rules[k], home);
        }
    }
}
