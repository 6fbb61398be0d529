/* Takes the credentials out of git's configuration. */
#include "sandbox/plan/git_filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"
#include "sandbox/plan/credentials.h"

/* Each list is of words between spaces, in lower case. */
/* Beside those that credentials_named knows. */
static const char credential_names[] = " askpass cookiefile extraheader proxysslcert proxysslkey savecookies"
                                       " smtppass smtpuser sslcert sslkey authkey p4passwd ";
/* In these, "header", "key" and "signature" are about formatting, or are names that the user chose. */
static const char free_name_sections[] = " alias color delta format pager pretty trailer ";
/* Here values and subsections are names of refs, people and places, which may look like anything. */
static const char free_value_sections[] = " author branch committer include includeif remote submodule user ";

static const char alias_left_out[] =
    "!echo 'tooljail: this alias holds a credential, so the jail lacks it' >&2; false";

static char *lower_case(struct arena *arena, const char *text)
{
    char *copy = arena_copy(arena, text);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

static bool is_listed(struct arena *arena, const char *list, const char *word)
{
    return strstr(list, lower_case(arena, arena_printf(arena, " %s ", word))) != NULL;
}

static bool is_credential(struct arena *arena, const struct git_item *item, const struct string_list *drop)
{
    if (drop && glob_match_any(drop, git_item_key(arena, item), FNM_CASEFOLD | FNM_EXTMATCH))
        return true;
    if (strcasecmp(item->section, "credential") == 0)
        return true;
    if (is_listed(arena, free_name_sections, item->section))
        return false;
    /* Ignore camel case in git's own names, or "signingKey" and "showSignature" would match. */
    bool is_gits = is_listed(arena, " core diff gpg interactive log merge ", item->section) ||
                   git_item_is(item, "user.signingkey");
    return is_listed(arena, credential_names, item->name) ||
           credentials_named(lower_case(arena, item->name)) || (!is_gits && credentials_named(item->name));
}

/* Returns whether *TEXT, which may be NULL, has changed. */
static bool strip_urls(struct arena *arena, const char **text)
{
    const char *before = *text;
    if (!before || !strstr(before, "://"))
        return false;
    *text = credentials_strip_urls(arena, before);
    return strcmp(*text, before) != 0;
}

/* In an alias, --show-signature takes no value. */
static bool holds_credential(struct arena *arena, const char *text)
{
    if (!text)
        return false;
    char *copy = arena_copy(arena, text);
    for (char *option = copy; (option = strstr(option, "show-signature"));)
        memset(option, 'x', strlen("show-signature"));
    return credentials_within(copy);
}

enum git_filter_action git_filter_item(struct arena *arena, struct git_item *item,
                                       const struct string_list *drop)
{
    bool stripped = strip_urls(arena, &item->subsection);
    stripped |= strip_urls(arena, &item->value);
    if (item->name && is_credential(arena, item, drop))
        return GIT_CREDENTIAL;
    if (!is_listed(arena, free_value_sections, item->section)) {
        if (holds_credential(arena, item->subsection))
            return GIT_CREDENTIAL;
        if (holds_credential(arena, item->value)) {
            if (!git_item_is(item, "alias.*"))
                return GIT_TAINTED;
            item->value = alias_left_out;
            stripped = true;
        }
    }
    if (stripped)
        return GIT_STRIPPED;
    return GIT_KEPT;
}

/* People keep old tokens in comments. */
static bool hides_credential(struct arena *arena, const char *start, const char *end)
{
    const char *comment = start;
    while (comment < end && *comment != '#' && *comment != ';')
        comment++;
    if (comment == end)
        return false;
    comment = arena_copy_n(arena, comment, (size_t)(end - comment));
    return strip_urls(arena, &comment) || credentials_within(comment) || strcasestr(comment, "extraheader");
}

struct git_filtered git_filter(struct arena *arena, const struct git_config *config,
                               const struct string_list *drop)
{
    AUTO_BUFFER struct buffer text = {0};
    struct git_filtered out = {.lost_credential =
                                   hides_credential(arena, config->tail, strchr(config->tail, 0))};
    for (size_t i = 0; i < config->count; i++) {
        struct git_item item = config->items[i];
        enum git_filter_action action = git_filter_item(arena, &item, drop);
        out.lost_credential |= action != GIT_KEPT || hides_credential(arena, item.lead, item.end);
        if (action == GIT_KEPT || action == GIT_STRIPPED)
            git_config_write(&text, &item);
        else if (action == GIT_TAINTED)
            LIST_ADD(arena, &out.tainted, git_item_key(arena, &item));
    }
    out.text = arena_copy(arena, buffer_text(&text));
    return out;
}

bool git_filter_is_unscoped(struct arena *arena, const struct git_item *item)
{
    const char *value = item->value, *base = item->subsection;
    if (!value || !*value)
        return false;
    /* A helper that is a script with the password in it answers for any host. */
    if (git_item_is(item, "credential.helper"))
        return value[0] == '!' && strcasestr(value, "password");
    /* Unless a slash ends the host in such a base, the rest of a URL can make it another host. */
    if (git_item_is(item, "url.*.insteadof") || git_item_is(item, "url.*.pushinsteadof"))
        return strip_urls(arena, &base) && !strchr(strstr(base, "://") + strlen("://"), '/');
    return git_item_is(item, "http.extraheader");
}
