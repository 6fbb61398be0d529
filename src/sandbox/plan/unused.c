/* Finds the grants of a policy that one of its rules makes useless. */
#include "sandbox/plan/unused.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    MAX_COMPARED = 200000 /* pairs of an allowed and a denied host */
};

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

static bool rule_matches_grant(const struct rule_list *rules, const char *pattern, const struct grant *grant)
{
    char target[PATH_MAX];
    if (rules->anchor)
        return path_within(grant->real, rules->anchor) &&
               glob_match_tree(pattern, grant->real + strlen(rules->anchor));
    if (glob_match_tree(pattern, grant->entry->text) || glob_match_tree(pattern, grant->real))
        return true;
    /* A rule holds for the target of a link that it names. */
    return !grant->optional && realpath(pattern, target) && path_within(grant->real, target);
}

void unused_add_entry(struct buffer *out, const char *pattern, const char *home)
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
            !rule_matches_grant(rules, rule->text, grant))
            continue;
        buffer_add_text(&patterns, origin ? ", " : "");
        unused_add_entry(&patterns, rule->text, home);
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

/* Flags come after every policy. */
static size_t position_in_chain(const struct policy *policy, const char *origin)
{
    size_t position = 0;
    while (position < policy->origins.count && strcmp(policy->origins.items[position], origin) != 0)
        position++;
    return position;
}

static void check_host(struct notices *out, const struct policy *policy, const struct network_rule *rule,
                       const char *home)
{
    AUTO_BUFFER struct buffer denials = {0};
    char text[NETWORK_RULE_SIZE];
    const char *origin = NULL;
    for (size_t i = 0; i < policy->network.deny.count; i++) {
        const struct network_rule *denial = &policy->network.deny.items[i];
        if (!denial->origin || !rule->origin || !network_rule_denies_all(denial, rule))
            continue;
        /* A later policy's denial of an earlier one's host is deliberate. */
        if (position_in_chain(policy, denial->origin) > position_in_chain(policy, rule->origin))
            return;
        buffer_add_text(&denials, origin ? ", " : "");
        unused_add_entry(&denials, network_rule_format(text, denial), home);
        origin = denial->origin;
    }
    if (origin)
        notices_printf(out, "grant_unused", NULL,
                       "the grant of %s (from %s) has no effect, as the policy '%s' denies it; to lift that, "
                       "put in a policy: network: {deny: {remove: [%s]}}",
                       network_rule_format(text, rule), rule->origin, origin, buffer_text(&denials));
}

/* The latest first, since with long lists the search is cut short: every call pays for it. */
static void check_hosts(struct notices *out, const struct policy *policy, const char *home)
{
    const struct network_policy *network = &policy->network;
    size_t compared = 0;
    for (size_t i = network->allow.count; i-- > 0 && compared < MAX_COMPARED; compared += network->deny.count)
        check_host(out, policy, &network->allow.items[i], home);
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
            /* Hiding an optional grant of the default policy is deliberate. */
            if ((grant.optional && strcmp(grant.entry->origin, "default") == 0) ||
                !realpath(grant.entry->text, real))
                continue;
            for (size_t k = 0; k < COUNT(rules); k++)
                check_grant(out, &grant, &rules[k], home);
        }
    }
    check_hosts(out, policy, home);
}
