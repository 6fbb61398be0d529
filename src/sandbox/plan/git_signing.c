/* Signing stays on, so git fails without a key. This adds a notice on how to grant an agent. */
#include <string.h>

#include "lib/base/path.h"
#include "sandbox/plan/git.h"

static const char *const signing_commands[] = {"commit", "tag",         "merge", "rebase",
                                               "revert", "cherry-pick", "am",    "pull"};

void git_signing_note(struct planner *planner, const struct git_item *item)
{
    if (git_item_is(item, "commit.gpgsign"))
        planner->plan->git.signing.commits = git_item_is_true(item);
    else if (git_item_is(item, "tag.gpgsign"))
        planner->plan->git.signing.tags = git_item_is_true(item);
    else if (git_item_is(item, "gpg.format"))
        planner->plan->git.signing.with_ssh = item->value && strcmp(item->value, "ssh") == 0;
}

static bool is_granted(const struct planner *planner, const char *socket)
{
    const char *path = host_locate(&planner->host, socket).path;
    return plan_mount_at(planner->plan, path)->kind == MOUNT_WRITE;
}

/* NULL if the agent is granted. */
static const char *ssh_fix(const struct planner *planner)
{
    const char *socket = environment_get(planner->request->environment, "SSH_AUTH_SOCK");
    if (!socket || socket[0] != '/')
        return "load the key into ssh-agent, and grant that with --write \"$SSH_AUTH_SOCK\" --env "
               "SSH_AUTH_SOCK";
    if (is_granted(planner, socket) &&
        environment_get((char *const *)planner->plan->environment.items, "SSH_AUTH_SOCK"))
        return NULL;
    return "grant ssh's agent with --write \"$SSH_AUTH_SOCK\" --env SSH_AUTH_SOCK";
}

/* The same. The grants leave out the private keys. */
static const char *gnupg_fix(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    const char *socket =
        arena_printf(&plan->arena, "/run/user/%u/gnupg/S.gpg-agent", planner->request->caller->uid);
    if (host_locate(&planner->host, socket).error)
        socket = path_join(&plan->arena, plan->home, ".gnupg/S.gpg-agent");
    if (is_granted(planner, socket))
        return NULL;
    return arena_printf(
        &plan->arena,
        "grant GnuPG's running agent with this in a policy: filesystem: {hide: {remove: [~/.gnupg]}, "
        "read_if_present: [~/.gnupg/pubring.*, ~/.gnupg/public-keys.d, ~/.gnupg/*.conf, "
        "~/.gnupg/trustdb.gpg], write: [%s]}",
        socket);
}

void git_signing_explain(struct planner *planner)
{
    char *const *argv = planner->request->argv;
    bool signs = planner->plan->git.signing.tags && command_has_word(argv, "tag");
    for (size_t i = 0; i < COUNT(signing_commands) && planner->plan->git.signing.commits; i++)
        signs |= command_has_word(argv, signing_commands[i]);
    if (!signs || !command_has_word(argv, "git"))
        return;
    const char *fix = gnupg_fix(planner);
    if (planner->plan->git.signing.with_ssh)
        fix = ssh_fix(planner);
    if (fix)
        notices_printf(&planner->plan->notices_on_failure, "not_visible", NULL,
                       "git is set to sign, and the jail has no key; %s", fix);
}
