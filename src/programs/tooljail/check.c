/* tooljail check: validates policies, and prints the effective one. */
#include "lib/cmdline/cli.h"
#include "programs/tooljail/commands.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/cmdline/options.h"
#include "lib/policy/document.h"
#include "sandbox/plan/caller.h"
#include "sandbox/plan/unused.h"

struct check_options {
    bool json;
};
#define OPTIONS_STRUCT struct check_options

static const struct option_row rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON instead of YAML"},
    HELP_ROW,
};

static const struct command_syntax syntax = {
    "tooljail", "check [--json] POLICY...",
    "Validates policies, combined in order as by `run -p`, and prints the effective one.\n"
    "A POLICY is a shipped name, or a file if it has a / or ends in .yaml, .yml or .json.\n"
    "The manual is tooljail-policy(5).",
    rows};

static int require_present(const struct entry_list *paths, const char *key, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        const struct entry *path = &paths->items[i];
        struct stat status;
        if (stat(path->text, &status) == 0)
            continue;
        error_format(err, errno, "%s: %s: %s", path->origin, key, path->text);
        if (strpbrk(path->text, "*?["))
            error_append(err, "this key takes no pattern; filesystem.read_if_present does");
        else if (err->code == ENOENT)
            error_append(
                err,
                "make it, or correct the path; filesystem.read_if_present takes one that may be missing");
        return -1;
    }
    return 0;
}

static int print(const struct policy *policy, bool json, struct error *err)
{
    AUTO_JSON json_t *document = policy_to_json(policy);
    AUTO_BUFFER struct buffer out = {0};
    if (json)
        text_add_json_line(&out, document);
    else if (document_write(&out, document, err) < 0)
        return -1;
    return cli_write(&out, err);
}

static int check(char **names, bool json, struct arena *arena, struct error *err)
{
    struct policy_request request = {0};
    for (; *names; names++) {
        if (strcmp(*names, "--json") == 0 || strcmp(*names, "--help") == 0)
            return error_set(err, 0, "%s goes before the policies", *names);
        LIST_ADD(arena, &request.names, *names);
    }
    if (request.names.count == 0)
        return error_set(err, 0, "name a policy, as in 'tooljail check default' or 'tooljail check ci.yaml'");
    struct caller caller;
    if (caller_identify(&caller, arena, err) < 0)
        return -1;
    request.home = caller.real_home;
    request.cwd = caller.cwd;
    struct policy policy;
    bool failed = policy_load(&policy, &request, err) < 0 ||
                  require_present(&policy.filesystem.read, "filesystem.read", err) < 0 ||
                  require_present(&policy.filesystem.write, "filesystem.write", err) < 0 ||
                  print(&policy, json, err) < 0;
    struct notices notices = {0};
    if (!failed)
        unused_find(&notices, &policy, caller.real_home, caller.cwd);
    for (size_t i = 0; i < notices.count; i++)
        cli_print("note: %s", notices.items[i].message);
    notices_free(&notices);
    policy_free(&policy);
    return failed ? -1 : 0;
}

int command_check(char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct check_options settings = {0};
    struct error err;
    char **names;
    int status = options_parse(&settings, &syntax, argv, &names, &arena, &err);
    if (status == 0)
        status = check(names, settings.json, &arena, &err);
    return status < 0 ? cli_fail(&err) : 0;
}
