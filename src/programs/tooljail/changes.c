/* tooljail changes, diff, commit, discard, undo and redo: staged work. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/result/status.h"
#include "programs/tooljail/commands.h"
#include "sandbox/plan/caller.h"
#include "sandbox/staging/prune.h"
#include "sandbox/staging/recovery.h"
#include "sandbox/staging/transaction.h"

struct changes_options {
    const char *state, *id, *drop;
    bool state_given, json, undone, stat, rest;
    int (*transact)(struct transaction *, struct error *); /* from the command's row */
};
#define OPTIONS_STRUCT struct changes_options

/* clang-format off */
#define LAST_ROWS \
    {"--state", 0, "DIR", FIELD(OPTION_TEXT, state), "the state directory, as for serve"}, \
    HELP_ROW

static const struct option_row json_rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON"},
    LAST_ROWS,
};
static const struct option_row list_rows[] = {
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, json), "print JSON"},
    {"--undone", 0, NULL, FIELD(OPTION_SWITCH, undone), "list first the changes that can be redone"},
    {"--drop", 0, "ID", FIELD(OPTION_TEXT, drop), "free the snapshot of a committed or undone change"},
    LAST_ROWS,
};
static const struct option_row diff_rows[] = {
    {"--stat", 0, NULL, FIELD(OPTION_SWITCH, stat), "only count the lines, by file"},
    {"--rest", 0, NULL, FIELD(OPTION_SWITCH, rest), "print as JSON what a patch cannot hold"},
    LAST_ROWS,
};
/* clang-format on */

struct changes_command {
    const char *name, *summary;
    const struct option_row *rows;
    bool takes_id;
    /* Appends what to print. It may fail and have something to print all the same. */
    int (*run)(const struct changes_options *settings, struct buffer *out, struct error *err);
    int (*transact)(struct transaction *, struct error *);
};

/* Opening the store would make it, and so hide a mistyped name. */
static bool lacks_state(const struct changes_options *settings, struct error *err)
{
    if (!settings->state_given || access(settings->state, F_OK) == 0 || errno != ENOENT)
        return false;
    error_format(err, ENOENT, "--state: %s", settings->state);
    error_append(err, "name the service's --state, or leave it out");
    return true;
}

static const char *format_size(struct arena *arena, uint64_t bytes)
{
    static const char units[] = "KMGT";
    size_t unit = 0;
    for (bytes = (bytes + 1023) / 1024; bytes > 9999 && units[unit + 1]; unit++)
        bytes = (bytes + 1023) / 1024;
    return bytes ? arena_printf(arena, "%ju%c", (uintmax_t)bytes, units[unit]) : "-";
}

static void add_listing(struct buffer *out, const struct store *store, struct stage *stage, bool json)
{
    struct record *record = &stage->record;
    const char *state = phase_names[stage->phase];
    uint64_t bytes = prune_size_of(store, stage->phase, stage->name);
    char time[TIMESTAMP_SIZE];
    clock_format(time, (uint64_t)record->began.tv_sec * 1000 + (uint64_t)record->began.tv_nsec / 1000000);
    if (json) {
        AUTO_JSON json_t *changes = record_to_changes(record, stage->name, state, NULL);
        json_object_update_new(changes,
                               json_pack("{ss so so sI}", "time", time, "workdir", text_json(record->workdir),
                                         "command", text_json(record->command), "bytes", (json_int_t)bytes));
        text_add_json_line(out, changes);
    } else if (record->changes.count) {
        buffer_printf(out, "%s  %-10s %.19sZ %5zu %s %5s  ", stage->name, state, time, record->changes.count,
                      record->changes.count == 1 ? "file " : "files", format_size(&record->arena, bytes));
        text_add_printable(out, record->workdir);
        buffer_add_text(out, "  ");
        text_add_printable(out, record->command);
        buffer_add_text(out, "\n");
    }
}

/* One that cannot be read does not keep the others from being listed. */
static int list_all(const struct changes_options *settings, const struct store *store, struct buffer *out,
                    struct error *err)
{
    /* Nothing is locked, so the phases are read in the order in which a stage goes through them. */
    static const enum stage_phase read_order[] = {PHASE_PENDING, PHASE_COMMITTING, PHASE_COMMITTED,
                                                  PHASE_UNDOING, PHASE_UNDONE};
    static const enum stage_phase order[] = {PHASE_UNDONE, PHASE_COMMITTED, PHASE_UNDOING, PHASE_COMMITTING,
                                             PHASE_PENDING};
    AUTO_ARENA struct arena arena = {0};
    struct buffer lines[PHASE_COUNT] = {0};
    struct string_list ids = {0};
    int status = 0;
    for (size_t i = 0; i < COUNT(read_order); i++)
        status |= store_names(&ids, &arena, store, read_order[i], err);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_STAGE struct stage stage = {.directory = -1};
        struct error failure;
        enum stage_phase phase;
        if (i > 0 && strcmp(ids.items[i], ids.items[i - 1]) == 0)
            continue;
        if (stage_find(&stage, store, ids.items[i], &failure) == 0) {
            add_listing(&lines[stage.phase], store, &stage, settings->json);
        } else if (store_find(&phase, store, ids.items[i], &(struct error){0}) == 0) {
            *err = failure;
            status = -1;
        }
    }
    for (size_t i = 0; i < COUNT(order); i++)
        if (order[i] != PHASE_UNDONE || settings->undone)
            buffer_add(out, lines[order[i]].data, lines[order[i]].length);
    for (size_t i = 0; i < COUNT(lines); i++)
        buffer_free(&lines[i]);
    return status;
}

/* It reads no record, so a damaged change can be dropped too. */
static int drop(const struct changes_options *settings, const struct store *store, struct buffer *out,
                struct error *err)
{
    const char *id = settings->drop;
    enum stage_phase phase;
    if (store_find(&phase, store, id, err) < 0)
        return -1;
    if (phase == PHASE_PENDING && store->workdir)
        return error_set(err, 0, "cannot drop %s: it is pending; tooljail discard throws it away", id);
    if (phase_is_unfinished(phase))
        return error_set(err, 0, "cannot drop %s: it is part way, and has files of its workdir", id);
    uint64_t bytes = prune_size_of(store, phase, id);
    if (prune_remove(store, phase, id, err) < 0)
        return -1;
    AUTO_JSON json_t *json = json_pack("{ss sI}", "id", id, "bytes", (json_int_t)bytes);
    if (settings->json)
        text_add_json_line(out, json);
    else
        buffer_printf(out, "%s is dropped\n", id);
    return 0;
}

static int list(const struct changes_options *settings, struct buffer *out, struct error *err)
{
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_WRITERS struct writers writers = {0};
    if (lacks_state(settings, err)) {
        if (settings->drop)
            return -1;
        cli_print("warning: %s", err->message);
        return 0;
    }
    if (recovery_open_store(&store, &writers, settings->state, settings->drop, err) < 0)
        return -1;
    if (settings->drop)
        return drop(settings, &store, out, err);
    int status = prune_now(settings->state, err);
    return list_all(settings, &store, out, err) | status;
}

static int transact(const struct changes_options *settings, struct buffer *out, struct error *err)
{
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_STAGE struct stage stage = {.directory = -1};
    AUTO_WRITERS struct writers writers = {0};
    struct transaction transaction = {.stage = &stage, .store = &store, .writers = &writers};
    bool lacking = lacks_state(settings, err);
    bool opened = !lacking && recovery_open_store(&store, &writers, settings->state, settings->id, err) == 0;
    bool found = opened && recovery_find_stage(&stage, &store, settings->id, err) == 0;
    int status = found ? settings->transact(&transaction, err) : -1;
    const char *state = transaction.conflicts.count ? "conflict" : phase_names[stage.phase];
    if (settings->json) {
        AUTO_JSON json_t *json =
            found ? record_to_changes(&stage.record, stage.name, state, &transaction.conflicts)
                  : json_object();
        if (status < 0)
            json_object_set_new(json, "error", text_json(err->message));
        if (lacking || (opened && !found && stage.directory < 0))
            json_object_set_new(json, "not_found", json_true());
        text_add_json_line(out, json);
    } else if (status == 0) {
        size_t count = stage.record.changes.count;
        buffer_printf(out, "%s is %s: %zu file%s\n", stage.name, state, count, count == 1 ? "" : "s");
    }
    store_close(&store);
    if (status == 0)
        prune_if_due(settings->state);
    return status;
}

/* A program of its own, so that a call does not load libgit2. */
static int diff(const struct changes_options *settings, struct buffer *out, struct error *err)
{
    char program[PATH_MAX];
    (void)out;
    if (lacks_state(settings, err) || helper_find(program, "tooljail-diff", err) < 0)
        return -1;
    if (settings->rest && settings->stat)
        cli_print("--stat has no effect with --rest; leave one of them out");
    const char *format = settings->stat ? "stat" : "patch";
    execl(program, program, settings->state, settings->id, settings->rest ? "rest" : format, NULL);
    error_format(err, errno, "start %s", program);
    return error_advise(err, "install tooljail again");
}

/* Returns as options_parse does. */
static int parse(struct changes_options *settings, const struct changes_command *command, char **argv,
                 struct arena *arena, struct error *err)
{
    const char *usage = arena_printf(arena, "%s [OPTIONS]%s", command->name, command->takes_id ? " ID" : "");
    const struct command_syntax syntax = {"tooljail", usage, command->summary, command->rows};
    struct caller caller;
    char **rest;
    int status = options_parse(settings, &syntax, argv, &rest, arena, err);
    /* Options may follow the id too. */
    if (status == 0 && command->takes_id && *rest) {
        settings->id = *rest;
        status = options_parse(settings, &syntax, rest, &rest, arena, err);
    }
    if (status != 0)
        return status;
    if (*rest || (command->takes_id && !settings->id))
        return error_set(err, 0, "%s takes %s; see tooljail %s --help", argv[0],
                         command->takes_id ? "one id, from tooljail changes" : "only options", argv[0]);
    if (caller_identify(&caller, arena, err) < 0)
        return -1;
    settings->state_given = settings->state;
    settings->state = settings->state ? path_join(arena, caller.cwd, settings->state) : caller.state;
    return 0;
}

static const struct changes_command commands[] = {
    {"changes", "Lists the changes that can be undone, then those that are pending.", list_rows, false, list,
     NULL},
    {"diff", "Prints a change as a patch for git apply.", diff_rows, true, diff, NULL},
    {"commit", "Puts a pending change into its workdir, whole or not at all.", json_rows, true, transact,
     transaction_commit},
    {"discard", "Throws a pending change away.", json_rows, true, transact, transaction_discard},
    {"undo", "Puts back what a committed change replaced.", json_rows, true, transact, transaction_undo},
    {"redo", "Takes an undo back.", json_rows, true, transact, transaction_redo},
};

int command_changes(char **argv)
{
    const struct changes_command *command = commands;
    while (strcmp(argv[0], command->name) != 0)
        if (++command == commands + COUNT(commands))
            return STATUS_REFUSED;
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct changes_options settings = {.transact = command->transact};
    struct error err;
    int status = parse(&settings, command, argv, &arena, &err);
    if (status == 0)
        status = command->run(&settings, &out, &err);
    if (fd_write_all(STDOUT_FILENO, out.data, out.length) < 0 && status == 0 && errno != EPIPE)
        status = error_set(&err, errno, "write the output");
    return status < 0 ? cli_fail(&err) : 0;
}
