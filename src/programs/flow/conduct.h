/* What the commands share that start a program: their options, a new run's first record, and the last words.
 */
#pragma once

#include "programs/flow/command.h"
#include "programs/flow/session.h"

/* Such a command's `struct settings` has this as `conduct`. */
struct conduct {
    const char *ledger, *socket, *patience, *longest_sleep, *max_steps, *max_tokens, *max_violations;
    bool help;
    struct string_list operands;
};

/* clang-format off */
#define CONDUCT_ROWS \
    {"--socket", 0, "PATH", FIELD(OPTION_TEXT, conduct.socket), "use this service (default for a new run: a private one)"}, \
    {"--max-steps", 0, "N", FIELD(OPTION_TEXT, conduct.max_steps), "take no more steps than this, children included"}, \
    {"--max-tokens", 0, "N", FIELD(OPTION_TEXT, conduct.max_tokens), "take no step once so many tokens are used"}, \
    {"--max-violations", 0, "N", FIELD(OPTION_TEXT, conduct.max_violations), "take no step after more violations than this"}, \
    {"--longest-sleep", 0, "DURATION", FIELD(OPTION_TEXT, conduct.longest_sleep), "suspend for a sleep that is longer (default: 1m)"}, \
    CONDUCT_REPLAY_ROWS
#define CONDUCT_REPLAY_ROWS \
    {"--patience", 0, "DURATION", FIELD(OPTION_TEXT, conduct.patience), "wait so long for a recorded step before calling it a divergence (default: 5s)"}, \
    {"--ledger", 0, "FILE", FIELD(OPTION_TEXT, conduct.ledger), LEDGER_HELP}, \
    {"--help", 'h', NULL, FIELD(OPTION_SWITCH, conduct.help), "print this"}, \
    {.name = NULL}
/* clang-format on */

/* Applies the options, and opens the ledger. */
int conduct_open(struct session *session, const struct conduct *conduct, enum ledger_access access,
                 struct error *err);
/* The same for a command whose one operand names a run, whose id it returns. NULL on failure. */
const char *conduct_open_run(struct session *session, const struct conduct *conduct,
                             enum ledger_access access, struct error *err);
/* Runs the program of a claimed run, says how it stopped, and returns the exit status. */
int conduct_run(struct session *session, const char *id);
/* Says each of the `wait` records in OPEN. */
void conduct_say_waits(const json_t *open);

/* What a new run is made from. Any may be NULL. */
struct founding {
    const char *id, *workdir, *policies;
    struct string_list labels;
};

/* Checks the id, or makes one. */
int conduct_settle_id(struct founding *founding, struct arena *arena, struct error *err);
/* The same, and makes the workdir's path absolute and free of links. It need not exist. */
int conduct_settle(struct founding *founding, const struct conduct *conduct, struct arena *arena,
                   struct error *err);
/* Adds the workdir, the labels and the service to a `run` record. */
int conduct_describe(json_t *first, const struct founding *founding, struct session *session,
                     struct error *err);
/* All of a file that the user named; "-" is stdin. */
int conduct_read_file(struct buffer *out, const char *path, size_t limit, struct error *err);
