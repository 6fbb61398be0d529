/* What git runs automatically. See githooks(5) and git-config(1). */
#include "sandbox/plan/git_commands.h"

#include <string.h>

/* clang-format off */
const char *const git_hook_names[] = {
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist", "p4-pre-submit",
    "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit", "post-index-change", "post-merge",
    "post-receive", "post-rewrite", "post-update", "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit",
    "pre-push", "pre-rebase", "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update", NULL};

static const char *const command_keys[] = {
    "core.askPass", "core.editor", "core.fsmonitor", "core.pager", "core.sshCommand", "credential.helper",
    "credential.*.helper", "diff.external", "diff.*.command", "diff.*.textconv", "filter.*.clean", "filter.*.process",
    "filter.*.smudge", "gpg.program", "gpg.*.program", "hook.*.command", "interactive.diffFilter", "merge.*.driver",
    "pager.*", "sequence.editor"};
/* clang-format on */

bool git_is_hook_name(const char *name)
{
    for (const char *const *known = git_hook_names; *known; known++)
        if (strcasecmp(name, *known) == 0)
            return true;
    return false;
}

bool git_item_is_command(const struct git_item *item)
{
    for (size_t i = 0; i < COUNT(command_keys); i++)
        if (git_item_is(item, command_keys[i]))
            return item->value != NULL;
    return false;
}
