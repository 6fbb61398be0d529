/* What the commands that start a run's program share: their options, set-up and closing report. */
#pragma once

#include "programs/flow/command.h"
#include "programs/flow/session.h"

/* The options of them all. Each command's rows say which it takes. One that is not given is NULL. */
struct run_options {
    const char *ledger, *socket, *divergence_timeout, *longest_sleep, *max_steps, *max_tokens,
        *max_violations;
    const char *id, *workdir, *policies, *input, *step, *output, *by, *why, *answer;
    struct string_list labels, operands;
    bool due;
};

/* clang-format off */
#define RUN_ROWS \
    {"--socket", 0, "PATH", FIELD(OPTION_TEXT, socket), "use this service (default for a new run: a private one)"}, \
    {"--max-steps", 0, "N", FIELD(OPTION_TEXT, max_steps), "take no more steps than this, children included"}, \
    {"--max-tokens", 0, "N", FIELD(OPTION_TEXT, max_tokens), "take no step once so many tokens are used"}, \
    {"--max-violations", 0, "N", FIELD(OPTION_TEXT, max_violations), "take no step after more violations than this"}, \
    {"--longest-sleep", 0, "DURATION", FIELD(OPTION_TEXT, longest_sleep), "suspend for a sleep that is longer (default: 1m)"}, \
    REPLAY_ROWS
#define REPLAY_ROWS \
    {"--patience", 0, "DURATION", FIELD(OPTION_TEXT, divergence_timeout), "wait so long for a recorded step before calling it a divergence (default: 5s)"}, \
    LEDGER_ROW, \
    HELP_ROW
/* clang-format on */

struct launch_command {
    const char *usage, *about;
    const struct option_row *rows;
    /* Returns the exit status, or -1. */
    int (*run)(struct flow_session *session, struct run_options *options, struct error *err);
    bool takes_program; /* so its options end at the first operand */
};

extern const struct launch_command flow_run, flow_resume, flow_approve, flow_reject, flow_replay, flow_fork;

/* Parses ARGV, and prints the help or runs COMMAND. Returns the exit status. */
int launch_main(const struct launch_command *command, char **argv);
/* Applies the options, and opens the ledger. */
int launch_open(struct flow_session *session, const struct run_options *options, enum ledger_access access,
                struct error *err);
/* The same for a command whose one operand names a run. Sets *ID to it. */
int launch_open_run(struct flow_session *session, const struct run_options *options,
                    enum ledger_access access, const char **id, struct error *err);
/* Runs the program of a locked run, and prints how it stopped. Returns the exit status, or -1. */
int launch_run(struct flow_session *session, const char *id, struct error *err);
/* Prints each of the `wait` records in OPEN. */
void launch_print_waits(const json_t *open);

/* For a new run: checks its id, or makes one. */
int launch_choose_id(struct run_options *options, struct arena *arena, struct error *err);
/* The same, and makes the workdir's path absolute and free of links. It need not exist. */
int launch_resolve_paths(struct run_options *options, struct arena *arena, struct error *err);
/* Adds the workdir, the labels and the service to a `run` record. */
int launch_describe(json_t *first, const struct run_options *options, struct flow_session *session,
                    struct error *err);
/* All of a file that the user named; "-" is stdin. */
int launch_read_file(struct buffer *out, const char *path, size_t limit, struct error *err);
