/* tooljail doctor: prints what this host can enforce, and the fix for what it cannot. */
#include "lib/cmdline/cli.h"
#include "programs/tooljail/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/cmdline/options.h"
#include "programs/tooljail/doctor_apparmor.h"
#include "programs/tooljail/doctor_trials.h"

struct doctor_options {
    bool json, profile;
};
#define OPTIONS_STRUCT struct doctor_options

static const struct option_row rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON"},
    {"--apparmor-profile", 0, NULL, FIELD(OPTION_SWITCH, profile),
     "only print the AppArmor profile for this executable"},
    HELP_ROW,
};

static const struct command_syntax syntax = {
    "tooljail", "doctor [--json | --apparmor-profile]",
    "Tries each layer of the jail, and says how to fix those that fail.\n"
    "The status is 0 if the default policy can run, and else 125.",
    rows};

static const char *const state_names[] = {
    [TRIAL_OK] = "ok", [TRIAL_REDUCED] = "reduced", [TRIAL_FAILED] = "failed", [TRIAL_SKIPPED] = "skipped"};

static void add_text(struct buffer *out, const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->trials.count; i++) {
        const struct doctor_trial *trial = &diagnosis->trials.items[i];
        buffer_printf(out, "%-12s%-9s", trial->name, state_names[trial->state]);
        text_add_printable(out, trial->detail);
        for (size_t j = 0; j < trial->commands.count; j++) {
            buffer_add_text(out, "\n    ");
            text_add_printable(out, trial->commands.items[j]);
        }
        buffer_add_text(out, "\n");
    }
    buffer_printf(out, "\nThis host %s run the default policy.\n", diagnosis->usable ? "can" : "cannot");
}

static void add_json(struct buffer *out, const struct diagnosis *diagnosis)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < diagnosis->trials.count; i++) {
        const struct doctor_trial *trial = &diagnosis->trials.items[i];
        json_t *commands = json_array();
        for (size_t j = 0; j < trial->commands.count; j++)
            json_array_append_new(commands, text_json(trial->commands.items[j]));
        json_array_append_new(checks, json_pack("{ss ss so so}", "name", trial->name, "state",
                                                state_names[trial->state], "detail", text_json(trial->detail),
                                                "commands", commands));
    }
    json_t *enforcement =
        diagnosis->usable ? result_enforcement_to_json(&diagnosis->enforcement) : json_null();
    AUTO_JSON json_t *document = json_pack("{si sb so so}", "version", 1, "usable", diagnosis->usable,
                                           "enforcement", enforcement, "checks", checks);
    text_add_json_line(out, document);
}

/* Returns the exit status, or -1. */
static int examine(struct buffer *out, bool json, struct arena *arena, struct error *err)
{
    /* A call would pass the caller's input to its tool. */
    AUTO_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
        return error_set(err, errno, "open /dev/null");
    struct diagnosis diagnosis;
    if (doctor_diagnose(&diagnosis, arena, err) < 0)
        return -1;
    if (json)
        add_json(out, &diagnosis);
    else
        add_text(out, &diagnosis);
    return diagnosis.usable ? 0 : STATUS_REFUSED;
}

int command_doctor(char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct doctor_options settings = {0};
    struct error err;
    char **operands;
    int status = options_parse(&settings, &syntax, argv, &operands, &arena, &err);
    if (status == OPTIONS_HELP_PRINTED)
        return 0;
    if (status == 0 && (*operands || (settings.json && settings.profile)))
        status = error_set(&err, 0, "doctor takes one option at most; see tooljail doctor --help");
    if (status == 0 && settings.profile)
        status = doctor_apparmor_profile(&out, &err);
    else if (status == 0)
        status = examine(&out, settings.json, &arena, &err);
    return status < 0 || cli_write(&out, &err) < 0 ? cli_fail(&err) : status;
}
