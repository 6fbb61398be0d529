/* The allowlist of git's settings, and of their values. */
#include "sandbox/plan/git_keys.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum value_kind {
    VALUE_WORD,   /* a boolean, a number or a keyword */
    VALUE_LINE,   /* no control character, and no dash first */
    VALUE_TEXT,   /* may have several lines */
    VALUE_CHOICE, /* one of `choices` */
    VALUE_URL,
    VALUE_REMOTE, /* a remote's name, or a URL */
};

struct harmless_key {
    const char *key; /* see git_item_is */
    enum value_kind kind;
    const char *choices; /* between bars */
};

/* clang-format off */
static const struct harmless_key harmless_keys[] = {
    {"branch.*.remote", .kind = VALUE_REMOTE}, {"branch.*.pushRemote", .kind = VALUE_REMOTE},
    {"branch.*.merge", .kind = VALUE_LINE}, {"branch.*.rebase", .kind = VALUE_WORD},
    {"branch.*.description", .kind = VALUE_TEXT}, {"branch.*.gh-merge-base", .kind = VALUE_LINE},
    {"branch.autoSetupMerge", .kind = VALUE_WORD}, {"branch.autoSetupRebase", .kind = VALUE_WORD},

    {"remote.*.url", .kind = VALUE_URL}, {"remote.*.pushurl", .kind = VALUE_URL},
    {"remote.*.fetch", .kind = VALUE_LINE}, {"remote.*.push", .kind = VALUE_LINE},
    {"remote.*.tagOpt", VALUE_CHOICE, "|--tags|--no-tags|"},
    {"remote.*.prune", .kind = VALUE_WORD}, {"remote.*.followRemoteHEAD", .kind = VALUE_WORD},
    {"remote.*.promisor", .kind = VALUE_WORD}, {"remote.*.partialCloneFilter", .kind = VALUE_LINE},
    {"remote.*.skipFetchAll", .kind = VALUE_WORD}, {"remote.*.gh-resolved", .kind = VALUE_LINE},
    {"remote.pushDefault", .kind = VALUE_REMOTE},

    {"submodule.*.url", .kind = VALUE_URL}, {"submodule.*.branch", .kind = VALUE_LINE},
    {"submodule.*.update", VALUE_CHOICE, "|checkout|rebase|merge|none|"},
    {"submodule.*.active", .kind = VALUE_WORD}, {"submodule.*.shallow", .kind = VALUE_WORD},
    {"submodule.active", .kind = VALUE_LINE},

    {"user.name", .kind = VALUE_LINE}, {"user.email", .kind = VALUE_LINE}, {"user.useConfigOnly", .kind = VALUE_WORD},
    {"author.name", .kind = VALUE_LINE}, {"author.email", .kind = VALUE_LINE},
    {"committer.name", .kind = VALUE_LINE}, {"committer.email", .kind = VALUE_LINE},

    {"core.repositoryFormatVersion", VALUE_CHOICE, "|0|1|"}, {"extensions.worktreeConfig", VALUE_CHOICE, "|true|"},
    {"core.sparseCheckout", .kind = VALUE_WORD}, {"core.sparseCheckoutCone", .kind = VALUE_WORD},
    {"index.sparse", .kind = VALUE_WORD},

    {"lfs.repositoryFormatVersion", VALUE_CHOICE, "|0|"}, {"lfs.*.access", VALUE_CHOICE, "|basic|none|"},
    {"lfs.*.locksVerify", .kind = VALUE_WORD},

    /* Preferences. */
    {"advice.*", .kind = VALUE_WORD}, {"color.ui", .kind = VALUE_WORD}, {"core.abbrev", .kind = VALUE_WORD},
    {"core.autocrlf", .kind = VALUE_WORD}, {"core.eol", .kind = VALUE_WORD}, {"core.fileMode", .kind = VALUE_WORD},
    {"core.quotePath", .kind = VALUE_WORD}, {"core.safecrlf", .kind = VALUE_WORD},
    {"diff.algorithm", .kind = VALUE_WORD}, {"diff.renames", .kind = VALUE_WORD}, {"fetch.prune", .kind = VALUE_WORD},
    {"gc.auto", .kind = VALUE_WORD}, {"init.defaultBranch", .kind = VALUE_LINE},
    {"merge.conflictStyle", .kind = VALUE_WORD}, {"merge.ff", .kind = VALUE_WORD},
    {"pull.ff", .kind = VALUE_WORD}, {"pull.rebase", .kind = VALUE_WORD},
    {"push.autoSetupRemote", .kind = VALUE_WORD}, {"push.default", .kind = VALUE_WORD},
    {"push.followTags", .kind = VALUE_WORD}, {"rebase.autoSquash", .kind = VALUE_WORD},
    {"rebase.autoStash", .kind = VALUE_WORD}, {"rebase.updateRefs", .kind = VALUE_WORD},
    {"rerere.enabled", .kind = VALUE_WORD},
};

/* Allowed only in a new repository. In the user's own, they would change its format or its commands. */
static const struct harmless_key initial_keys[] = {
    {"core.logAllRefUpdates", .kind = VALUE_WORD}, {"core.sharedRepository", .kind = VALUE_WORD},
    {"extensions.objectFormat", .kind = VALUE_WORD}, {"extensions.refStorage", .kind = VALUE_WORD},
    {"filter.lfs.clean", VALUE_CHOICE, "|git-lfs clean -- %f|"},
    {"filter.lfs.smudge", VALUE_CHOICE, "|git-lfs smudge -- %f|git-lfs smudge --skip -- %f|"},
    {"filter.lfs.process", VALUE_CHOICE, "|git-lfs filter-process|git-lfs filter-process --skip|"},
    {"core.hooksPath", VALUE_CHOICE, "|/dev/null|"}, {"user.signingKey", .kind = VALUE_LINE},
    {"alias.*", .kind = VALUE_WORD}, {"credential.helper", VALUE_CHOICE, "||"}, {"safe.directory", .kind = VALUE_LINE},
};
/* clang-format on */

static const char unlisted[] = "it is not among the settings known to make the host run nothing";
static const char odd_value[] = "its value is not of a form known to be harmless";
static const char promisor_without_url[] =
    "git would take the promisor remote's name for a path, and fetch from it";

static const struct harmless_key *find_key(const struct git_item *item)
{
    for (size_t i = 0; i < COUNT(harmless_keys); i++)
        if (git_item_is(item, harmless_keys[i].key))
            return &harmless_keys[i];
    return NULL;
}

static bool consists_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

static bool has_control(const char *text, const char *allowed)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if ((*c < ' ' || *c == 0x7f) && !strchr(allowed, *c))
            return true;
    return false;
}

static bool is_line(const char *text)
{
    return text[0] != '-' && !has_control(text, "");
}

/* The "user@host:port" of a URL that git reaches over the network with its own transports; or NULL. */
static const char *authority_of(struct arena *arena, const char *url)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://", "git+ssh://"};
    for (size_t i = 0; i < COUNT(schemes); i++) {
        size_t length = strlen(schemes[i]);
        if (strncmp(url, schemes[i], length) == 0)
            return arena_copy_n(arena, url + length, strcspn(url + length, "/"));
    }
    /* As in git@host:path. With "::" or "://", what comes before names a program. */
    size_t length = strcspn(url, ":/");
    if (url[length] != ':' || url[length + 1] == '-' || strstr(url, "::") || strstr(url, "://"))
        return NULL;
    return arena_copy_n(arena, url, length);
}

static const char *host_of(const char *authority)
{
    const char *at = strrchr(authority, '@');
    if (at)
        return at + 1;
    return authority;
}

/*
 * ssh gets the user and the host as an argument, and may put them into a ProxyCommand. For git, an "@[" even
 * in the path starts the host, and url.*.insteadOf can hand any URL to ssh.
 */
static bool is_plain_authority(const char *url, const char *authority)
{
    if (strchr(strstr(url, authority) + strlen(authority), '[') || strcasestr(url, "%5b"))
        return false;
    const char *host = host_of(authority);
    bool is_http =
        strncmp(url, "https://", strlen("https://")) == 0 || strncmp(url, "http://", strlen("http://")) == 0;
    const char *name = host + strspn(host, "[");
    if (!*name || name[0] == '-' || authority[strspn(authority, "[")] == '-' ||
        !consists_of(host, ALPHANUMERIC "._-:[]"))
        return false;
    return consists_of(authority, ALPHANUMERIC "._-:[]@") || (is_http && !strpbrk(authority, " ?#\\"));
}

static bool has_host(const struct git_keys_context *context, const char *host)
{
    for (size_t i = 0; i < context->before->count; i++) {
        const struct git_item *item = &context->before->items[i];
        const struct harmless_key *row = find_key(item);
        if (!row || row->kind != VALUE_URL || !item->value)
            continue;
        const char *authority = authority_of(context->arena, item->value);
        if (authority && strcmp(host_of(authority), host) == 0)
            return true;
    }
    return false;
}

static const char *refuse_url(const struct git_keys_context *context, const char *url)
{
    if (!is_line(url) || strcasestr(url, "%0a") || strcasestr(url, "%0d") || strstr(url, "%00"))
        return odd_value;
    const char *authority = authority_of(context->arena, url);
    if (authority) {
        if (!is_plain_authority(url, authority))
            return odd_value;
        if (context->has_unscoped_credential && !has_host(context, host_of(authority)))
            return "git's settings hold a credential that is sent to any host, and this host is new";
        return NULL;
    }
    if (strncmp(url, "file:///", strlen("file:///")) == 0 && !strchr(url, '%'))
        url += strlen("file://");
    if (strpbrk(url, ":[]"))
        return odd_value;
    if (!context->is_safe_directory(context->owner, url))
        return "a push runs a local repository's hooks, and a jail could make one there";
    return NULL;
}

/* git takes a name that is no remote's for a path. */
static bool names_remote(const struct git_config *config, const char *name)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct git_item *item = &config->items[i];
        if (git_item_is(item, "remote.*.url") && strcmp(item->subsection, name) == 0)
            return true;
    }
    return strcmp(name, ".") == 0;
}

/* Any command that lacks an object fetches it automatically from such a remote. */
static bool is_promisor(const struct git_item *item)
{
    return git_item_is(item, "remote.*.promisor") || git_item_is(item, "remote.*.partialCloneFilter");
}

static bool has_promisor(const struct git_config *config, const char *name)
{
    for (size_t i = 0; i < config->count; i++)
        if (is_promisor(&config->items[i]) && strcmp(config->items[i].subsection, name) == 0)
            return true;
    return false;
}

static const char *refuse_value(const struct git_keys_context *context, const struct harmless_key *row,
                                const char *value)
{
    bool fits = false;
    if (!value)
        fits = row->kind == VALUE_WORD;
    else if (row->kind == VALUE_WORD)
        fits = is_line(value) && consists_of(value, ALPHANUMERIC "-");
    else if (row->kind == VALUE_LINE || (row->kind == VALUE_REMOTE && names_remote(context->after, value)))
        fits = is_line(value);
    else if (row->kind == VALUE_TEXT)
        fits = !has_control(value, "\n\t");
    else if (row->kind == VALUE_CHOICE)
        fits = !strchr(value, '|') && strstr(row->choices, arena_printf(context->arena, "|%s|", value));
    else
        return refuse_url(context, value);
    if (fits)
        return NULL;
    return odd_value;
}

/* A remote's name becomes an argument, and its URL if it has no other. A submodule's becomes a path. */
static const char *refuse_subsection(const struct git_item *item)
{
    const char *name = item->subsection;
    if (!name)
        return NULL;
    bool is_like_url = strspn(name, "/.~") || strchr(name, ':');
    if (!*name || !is_line(name) || strstr(name, "..") ||
        (is_like_url && strcasecmp(item->section, "remote") == 0))
        return "its name is not of a form known to be harmless";
    return NULL;
}

const char *git_keys_refuse_addition(const struct git_keys_context *context, const struct git_item *item)
{
    const struct harmless_key *row = find_key(item);
    if (item->name && !row)
        return unlisted;
    const char *reason = refuse_subsection(item);
    if (reason || !row)
        return reason;
    if (is_promisor(item) && !names_remote(context->after, item->subsection))
        return promisor_without_url;
    return refuse_value(context, row, item->value);
}

/* Whether ITEM is a plain boolean. As a command, true or false is harmless; as a path it might not be. */
static bool is_switch(const struct git_item *item)
{
    static const char *const path_names[] = {"*path",      "*dir", "*file",   "*url", "*uri",
                                             "*insteadof", "*vcs", "*remote", "*pack"};
    if (glob_match_any(STRING_LIST(path_names), item->name, FNM_CASEFOLD))
        return false;
    return !item->value || strcmp(item->value, "true") == 0 || strcmp(item->value, "false") == 0;
}

const char *git_keys_refuse_in_new_repository(const struct git_keys_context *context,
                                              const struct git_item *item)
{
    for (size_t i = 0; i < COUNT(initial_keys); i++)
        if (git_item_is(item, initial_keys[i].key))
            return refuse_value(context, &initial_keys[i], item->value);
    if (!find_key(item) && is_switch(item))
        return NULL;
    return git_keys_refuse_addition(context, item);
}

/* Removing a setting can also make the host run code, as with core.hooksPath = /dev/null. */
const char *git_keys_refuse_removal(const struct git_keys_context *context, const struct git_item *item)
{
    if (git_item_is(item, "remote.*.url") && has_promisor(context->after, item->subsection) &&
        !names_remote(context->after, item->subsection))
        return promisor_without_url;
    if (!item->name || find_key(item) || git_item_is(item, "branch.*.*") || git_item_is(item, "remote.*.*") ||
        git_item_is(item, "submodule.*.*"))
        return NULL;
    return unlisted;
}

/* Editors and other programs keep their own notes under a branch. */
const char *git_keys_refuse_move(const struct git_item *item)
{
    const struct harmless_key *row = find_key(item);
    if (git_item_is(item, "branch.*.*") || (row && row->kind == VALUE_URL))
        return refuse_subsection(item);
    return unlisted;
}
