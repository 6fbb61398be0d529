/* What `learn` never proposes. */
#include "programs/tooljail/learn/denylist.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/plan.h"

/* clang-format off */
/* For any name on a path, in any case, so they hold in another user's home and in a backup too. */
static const char *const credential_names[] = {
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", "gcloud", ".password-store", "keyrings", ".pki",
    ".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".s3cfg", ".boto",
    ".htpasswd", ".Xauthority", "kubeconfig", "auth.json", "*.tfstate", "*.tfvars", "*.keytab", "krb5cc*",
    "rclone.conf", ".dockercfg", ".yarnrc.yml",
    "credentials", "credentials.json", "credentials.toml", "credentials.y*ml", ".credentials*", "*[-_]credentials",
    "secret", "secrets", ".secret*", "secrets.json", "secrets.toml", "secrets.y*ml", "token", "*[-_.]token",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "ssh_host_*_key",
    "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "wallet.dat",
    ".*history", "*_history", ".histfile", ".lesshst", ".viminfo",
    ".mozilla", ".thunderbird", "google-chrome*", "chromium", "BraveSoftware", "microsoft-edge*", "vivaldi",
    "Cookies", "cookies.sqlite", "Login Data", "logins.json", "key4.db",
};
/* The kernel's, and the state of running services. */
static const char *const never_granted[] = {"/proc", "/run", "/var/run"};
/* What the host runs or reads as configuration, beyond what the default policy names. */
static const char *const never_written[] = {
    "/bin", "/boot", "/etc", "/lib*", "/sbin", "/sys", "/usr", "/var/spool", "/**/.git",
    "bin", ".config/autostart", ".config/environment.d", ".config/fish", ".config/git", ".config/systemd",
    ".*rc", ".*profile", ".*_aliases", ".cargo/config*", ".config/nvim", ".config/pip", ".emacs*", ".local/lib",
    ".local/share/applications", ".local/share/systemd", ".oh-my-zsh", ".pip", ".tmux.conf", ".vim",
};
/* clang-format on */

void denylist_add_policy(struct denylist *denylist, const struct policy *policy)
{
    struct arena *arena = denylist->arena;
    const struct filesystem_policy *files = &policy->filesystem;
    for (size_t i = 0; i < files->hide.count; i++)
        LIST_ADD(arena, &denylist->hidden, arena_copy(arena, files->hide.items[i].text));
    for (size_t i = 0; i < files->read_if_present.count; i++)
        LIST_ADD(arena, &denylist->read_only, arena_copy(arena, files->read_if_present.items[i].text));
    for (size_t i = 0; i < files->overlay.count; i++)
        LIST_ADD(arena, &denylist->read_only, arena_copy(arena, files->overlay.items[i].text));
    for (size_t i = 0; i < policy->inherit.settings.count; i++)
        if (policy->inherit.settings.items[i].path)
            LIST_ADD(arena, &denylist->read_only, glob_escape(arena, policy->inherit.settings.items[i].path));
    /* A write grant has no protected or reviewed names, so one that would hold any is not made. */
    for (size_t i = 0; i < policy->workdir.protect.count; i++)
        LIST_ADD(arena, &denylist->read_only, path_join(arena, "/**", policy->workdir.protect.items[i].text));
    for (size_t i = 0; i < policy->workdir.review.count; i++)
        LIST_ADD(arena, &denylist->read_only, path_join(arena, "/**", policy->workdir.review.items[i].text));
}

void denylist_list_read_only(struct string_list *out, const struct denylist *denylist)
{
    for (size_t i = 0; i < COUNT(never_written); i++)
        LIST_ADD(denylist->arena, out,
                 path_join(denylist->arena, glob_escape(denylist->arena, denylist->home), never_written[i]));
    for (size_t i = 0; i < denylist->read_only.count; i++)
        LIST_ADD(denylist->arena, out, denylist->read_only.items[i]);
}

/* What a package ships is public, such as its cacert.pem or a module `cookies`. A dot file may be local. */
static bool looks_like_a_credential(const char *path)
{
    bool in_packages = false;
    size_t depth = 0; /* beneath the first directory of packages */
    for (const char *rest = path + 1; *rest; rest = glob_next_name(rest)) {
        char name[PATH_MAX];
        *(char *)mempcpy(name, rest, strcspn(rest, "/")) = '\0';
        depth += in_packages;
        in_packages |= strcmp(name, "node_modules") == 0 || strcmp(name, "site-packages") == 0;
        if (depth > 1 && name[0] != '.')
            continue;
        for (size_t i = 0; i < COUNT(credential_names); i++)
            if (fnmatch(credential_names[i], name, FNM_CASEFOLD) == 0)
                return true;
    }
    return false;
}

/* Whether PATTERN names a place beneath DIRECTORY. A `**` could match anywhere, so it does not count. */
static bool leads_beneath(const char *pattern, const char *directory)
{
    pattern += *pattern == '/';
    for (directory += *directory == '/'; *directory; directory = glob_next_name(directory)) {
        if (!*pattern || glob_is_any_depth(pattern) || !glob_match_name(pattern, directory))
            return false;
        pattern = glob_next_name(pattern);
    }
    return true;
}

typedef bool matcher(const char *pattern, const char *path);

static bool any(const struct denylist *denylist, const char *const *patterns, size_t count, matcher *matches,
                const char *path)
{
    const char *in_home = path_within(path, denylist->home) ? path + strlen(denylist->home) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *subject = patterns[i][0] == '/' ? path : in_home;
        if (subject && matches(patterns[i], subject))
            return true;
    }
    return false;
}

static bool is_read_only(const struct denylist *denylist, matcher *matches, const char *path)
{
    return any(denylist, never_written, COUNT(never_written), matches, path) ||
           any(denylist, denylist->read_only.items, denylist->read_only.count, matches, path);
}

const char *denylist_check_entry(const struct denylist *denylist, const char *path, bool writes)
{
    if (any(denylist, denylist->hidden.items, denylist->hidden.count, glob_match_tree, path))
        return "it is hidden";
    if (looks_like_a_credential(path))
        return "it looks like a credential";
    if (writes && is_read_only(denylist, glob_match_tree, path))
        return "the host runs or obeys what is there";
    return NULL;
}

const char *denylist_check_grant(const struct denylist *denylist, const char *path, bool directory,
                                 bool writes)
{
    if (path_within(denylist->home, path))
        return "it is the whole home, or above it";
    if (path_within(denylist->workdir, path) || path_within(path, denylist->workdir))
        return "it is in the workdir, or above it";
    if (any(denylist, never_granted, COUNT(never_granted), glob_match_tree, path))
        return "it belongs to the host's running processes";
    const char *reason = denylist_check_entry(denylist, path, writes);
    if (reason || !directory)
        return reason;
    if (glob_match("/*", path) || plan_is_shared_directory(denylist->home, path))
        return "many programs share that directory";
    if (any(denylist, denylist->hidden.items, denylist->hidden.count, leads_beneath, path))
        return "it is the place of a hidden path";
    if (writes && is_read_only(denylist, leads_beneath, path))
        return "it is the place of something that the host runs or obeys";
    return NULL;
}

const char *denylist_check_host(const struct network_rule *rule)
{
    if (rule->kind == NETWORK_NAME || rule->kind == NETWORK_LOCALHOST)
        return NULL;
    if (rule->kind != NETWORK_RANGE || rule->range.bits != ADDRESS_BITS)
        return "it stands for many hosts";
    if (address_reserved_bits(rule->range.first) && !address_is_loopback(rule->range.first))
        return "the address is private, link-local or otherwise not public";
    return NULL;
}
