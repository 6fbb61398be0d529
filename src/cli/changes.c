/* tooljail changes, diff, commit, discard and undo: staged work. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/path.h"
#include "base/text.h"
#include "call/result.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "plan/caller.h"
#include "stage/owner.h"
#include "stage/transaction.h"

struct settings {
    const char *state, *id;
    bool state_given, json, stat, rest, help;
};

/* clang-format off */
#define LAST_ROWS \
    {"--state", 0, "DIR", FIELD(OPTION_TEXT, state), "the state directory, as for serve"}, \
    {"--help", 'h', NULL, FIELD(OPTION_SWITCH, help), "print this"}, \
    {.name = NULL}

static const struct option_row json_rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON"},
    LAST_ROWS,
};
static const struct option_row diff_rows[] = {
    {"--stat", 0, NULL, FIELD(OPTION_SWITCH, stat), "only count the lines, by file"},
    {"--rest", 0, NULL, FIELD(OPTION_SWITCH, rest), "print as JSON what a patch cannot hold"},
    LAST_ROWS,
};
/* clang-format on */

struct command {
    const char *usage;
    const struct option_row *rows;
    bool takes_id;
    /* Appends what to print. It may fail and have something to print all the same. */
    int (*run)(const struct command *command, const struct settings *settings, struct buffer *out,
               struct error *err);
    int (*act)(struct stage *, const struct store *, struct string_list *, struct error *);
};

/* Opening the store would make it, and then nothing would tell of a mistyped name. */
static bool lacks_state(const struct settings *settings, struct error *err)
{
    if (!settings->state_given || access(settings->state, F_OK) == 0 || errno != ENOENT)
        return false;
    error_format(err, ENOENT, "--state: %s", settings->state);
    error_append(err, "name the service's --state, or leave it out");
    return true;
}

static int add_listing(struct buffer *out, const struct store *store, enum phase phase, const char *id,
                       bool json, struct error *err)
{
    AUTO_STAGE struct stage stage;
    if (stage_open(&stage, store, phase, id, err) < 0)
        return -1;
    const struct record *record = &stage.record;
    char time[TIMESTAMP_SIZE];
    clock_format(time, (uint64_t)record->began.tv_sec * 1000 + (uint64_t)record->began.tv_nsec / 1000000);
    if (json) {
        AUTO_JSON json_t *changes = record_to_changes(record, id, phase_names[phase], NULL);
        json_object_update_new(changes,
                               json_pack("{ss so so}", "time", time, "workdir", text_json(record->workdir),
                                         "command", text_json(record->command)));
        text_add_json_line(out, changes);
    } else if (record->changes.count) {
        buffer_printf(out, "%s  %-10s %.19sZ %5zu %s  ", id, phase_names[phase], time, record->changes.count,
                      record->changes.count == 1 ? "file " : "files");
        text_add_printable(out, record->workdir);
        buffer_add_text(out, "  ");
        text_add_printable(out, record->command);
        buffer_add_text(out, "\n");
    }
    return 0;
}

/* One that cannot be read does not keep the others from being listed. */
static int list(const struct command *command, const struct settings *settings, struct buffer *out,
                struct error *err)
{
    static const enum phase phases[] = {PHASE_COMMITTED, PHASE_UNDOING, PHASE_COMMITTING, PHASE_PENDING};
    AUTO_ARENA struct arena arena = {0};
    AUTO_STORE struct store store = {-1};
    (void)command;
    if (lacks_state(settings, err)) {
        cli_say("warning: %s", err->message);
        return 0;
    }
    if (owner_become(err) < 0 || transaction_open_store(&store, settings->state, err) < 0)
        return -1;
    int status = store_prune(&store, err);
    for (size_t i = 0; i < COUNT(phases); i++) {
        struct string_list ids = {0};
        status |= store_names(&ids, &arena, &store, phases[i], err);
        for (size_t j = 0; j < ids.count; j++)
            status |= add_listing(out, &store, phases[i], ids.items[j], settings->json, err);
    }
    return status;
}

static int act(const struct command *command, const struct settings *settings, struct buffer *out,
               struct error *err)
{
    AUTO_STORE struct store store = {-1};
    AUTO_STAGE struct stage stage = {.directory = -1};
    struct string_list conflicts = {0};
    struct error ignored;
    bool lacking = lacks_state(settings, err);
    bool opened =
        !lacking && owner_become(err) == 0 && transaction_open_store(&store, settings->state, err) == 0;
    bool found = opened && stage_find(&stage, &store, settings->id, err) == 0;
    int status = found ? command->act(&stage, &store, &conflicts, err) : -1;
    const char *state = conflicts.count ? "conflict" : phase_names[stage.phase];
    if (settings->json) {
        AUTO_JSON json_t *json =
            found ? record_to_changes(&stage.record, stage.name, state, &conflicts) : json_object();
        if (status < 0)
            json_object_set_new(json, "error", text_json(err->message));
        if (lacking || (opened && !found && stage.directory < 0))
            json_object_set_new(json, "not_found", json_true());
        text_add_json_line(out, json);
    } else if (status == 0) {
        size_t count = stage.record.changes.count;
        buffer_printf(out, "%s is %s: %zu file%s\n", stage.name, state, count, count == 1 ? "" : "s");
    }
    if (status == 0)
        store_prune(&store, &ignored);
    return status;
}

/* A program of its own, so that a call does not load libgit2. */
static int diff(const struct command *command, const struct settings *settings, struct buffer *out,
                struct error *err)
{
    char program[PATH_MAX];
    (void)command, (void)out;
    if (lacks_state(settings, err) || helper_find(program, "tooljail-diff", err) < 0)
        return -1;
    if (settings->rest && settings->stat)
        cli_say("--stat has no effect with --rest; leave one of them out");
    execl(program, program, settings->state, settings->id,
          settings->rest   ? "rest"
          : settings->stat ? "stat"
                           : "patch",
          NULL);
    error_format(err, errno, "start %s", program);
    return error_advise(err, "install tooljail again");
}

static int parse(struct settings *settings, const struct command *command, char **argv, struct arena *arena,
                 struct error *err)
{
    struct caller caller;
    char **rest;
    if (options_parse(settings, command->rows, argv, &rest, arena, err) < 0)
        return -1;
    /* Options may follow the id too. */
    if (command->takes_id && *rest) {
        settings->id = *rest;
        *rest = argv[0];
        if (options_parse(settings, command->rows, rest, &rest, arena, err) < 0)
            return -1;
    }
    if (*rest || (command->takes_id && !settings->id))
        return error_set(err, 0, "%s takes %s; see tooljail %s --help", argv[0],
                         command->takes_id ? "one id, from tooljail changes" : "only options", argv[0]);
    if (caller_identify(&caller, arena, err) < 0)
        return -1;
    settings->state_given = settings->state;
    settings->state = settings->state ? path_join(arena, caller.cwd, settings->state) : caller.state;
    return 0;
}

static int run(const struct command *command, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct settings settings = {0};
    struct error err;
    int status = parse(&settings, command, argv, &arena, &err);
    if (settings.help) {
        printf("usage: tooljail %s\n\n", command->usage);
        options_print(stdout, command->rows);
        return 0;
    }
    if (status == 0)
        status = command->run(command, &settings, &out, &err);
    if (fd_write_all(STDOUT_FILENO, out.data, out.length) < 0 && status == 0 && errno != EPIPE)
        status = error_set(&err, errno, "write the output");
    return status < 0 ? cli_fail(&err) : 0;
}

int command_changes(char **argv)
{
    return run(
        &(struct command){
            "changes [OPTIONS]\n\nLists the changes that can be undone, then those that are pending.",
            json_rows, false, list, NULL},
        argv);
}

int command_diff(char **argv)
{
    return run(&(struct command){"diff [OPTIONS] ID\n\nPrints a change as a patch for git apply.", diff_rows,
                                 true, diff, NULL},
               argv);
}

int command_commit(char **argv)
{
    return run(
        &(struct command){
            "commit [OPTIONS] ID\n\nPuts a pending change into its workdir, whole or not at all.", json_rows,
            true, act, transaction_commit},
        argv);
}

int command_discard(char **argv)
{
    return run(&(struct command){"discard [OPTIONS] ID\n\nThrows a pending change away.", json_rows, true,
                                 act, transaction_discard},
               argv);
}

int command_undo(char **argv)
{
    return run(&(struct command){"undo [OPTIONS] ID\n\nPuts back what a committed change replaced.",
                                 json_rows, true, act, transaction_undo},
               argv);
}
