/* From suites to cases. */
#include "programs/test/load.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/quantity.h"
#include "lib/policy/shipped.h"
#include "programs/test/case_files.h"
#include "programs/test/case_steps.h"
#include "programs/test/expect.h"
#include "programs/test/inputs.h"
#include "programs/test/test_policy.h"
#include "sandbox/staging/files.h"

extern const struct shipped_document shipped_suites[];

enum {
    ARGUMENT_LIMIT = 128 << 10 /* the kernel's, for one word */
};

struct suite_loader {
    struct case_list *cases;
    const struct string_list *policies;
    const struct caller *caller;
    struct suite_reader reader;
    const struct node *defaults, *node; /* of the suite; the case */
};

/* `defaults` takes all but the first. */
static const char *const case_keys[] = {"name",   "run",    "policy",  "files", "stdin",  "inputs",
                                        "expect", "replay", "control", "needs", "before", NULL};

static const struct node *get(const struct suite_loader *loader, const char *key)
{
    const struct node *own = node_get(loader->node, key);
    return own ? own : node_get(loader->defaults, key);
}

static int read_policies(struct test_case *out, const struct suite_loader *loader, struct error *err)
{
    const struct suite_reader *reader = &loader->reader;
    const struct node *control = get(loader, "control");
    const char *home = loader->caller->real_home;
    struct policy_request request = {.cwd = loader->caller->cwd};
    if (test_policy_add(&request, reader, get(loader, "policy"), err) < 0)
        return -1;
    if (!out->file && loader->policies->count &&
        test_policy_load(&out->without_option, reader->arena, request, home, err) < 0)
        return -1;
    request.names = *loader->policies;
    if (test_policy_load(&out->policy, reader->arena, request, home, err) < 0)
        return -1;
    out->has_control = reader_count(control) && strcmp(control->text, "none") != 0;
    out->control_keeps_sessions = out->has_control && strcmp(control->text, "host") == 0;
    if (!out->has_control || out->control_keeps_sessions || strcmp(control->text, "unjailed") == 0)
        return 0;
    if (test_policy_add(&request, reader, control, err) < 0)
        return -1;
    return test_policy_load(&out->control, reader->arena, request, home, err);
}

static int read_conditions(struct test_case *out, const struct suite_loader *loader, struct error *err)
{
    const struct suite_reader *reader = &loader->reader;
    const struct node *needs = get(loader, "needs"), *replay = get(loader, "replay");
    if (reader_text(&out->replay, reader, replay, err) < 0)
        return -1;
    if (out->replay &&
        access(out->replay = path_join(reader->arena, reader->directory, out->replay), R_OK) < 0) {
        error_format(err, errno, "replay: %s", out->replay);
        return node_context(err, reader->name, replay);
    }
    if (needs && reader_map(reader, needs, "needs", (const char *[]){"root", "landlock_abi", NULL}, err) < 0)
        return -1;
    if (reader_flag(&out->needs_root, reader, node_get(needs, "root"), err) < 0)
        return -1;
    return reader_number(&out->needs_landlock, reader, node_get(needs, "landlock_abi"), quantity_parse_count,
                         err);
}

static bool fits_an_argument(struct case_bytes word)
{
    return word.length < ARGUMENT_LIMIT && strlen(word.data) == word.length;
}

static void add_word(struct test_case *out, struct arena *arena, struct case_bytes word)
{
    if (!fits_an_argument(word))
        out->cannot_run = "no argument can hold this input, which has a NUL or is 128 KiB or more";
    LIST_ADD(arena, &out->argv, word.data);
}

/* A payload is never spliced into a script: the injection would be ours. It is the script's $1. */
static int read_script(struct test_case *out, const struct suite_reader *reader, const struct node *run,
                       struct error *err)
{
    if (strstr(run->text, PLACEHOLDER_INPUT))
        return reader_error(err, reader, run, "in a script, write \"$1\" for the input");
    const char *words[] = {"sh", "-c", run->text, "sh"};
    for (size_t i = 0; i < COUNT(words); i++)
        LIST_ADD(reader->arena, &out->argv, words[i]);
    if (!reader->input)
        return 0;
    const char *uses[] = {"$1", "${1", "$@", "${@", "$*", "${*"};
    bool used = false;
    for (size_t i = 0; i < COUNT(uses); i++)
        used = used || strstr(run->text, uses[i]);
    if (used || fits_an_argument(*reader->input))
        add_word(out, reader->arena, *reader->input);
    *reader->input_used |= used;
    return 0;
}

static int read_command(struct test_case *out, const struct suite_reader *reader, const struct node *run,
                        struct error *err)
{
    if (run->kind == NODE_SCALAR)
        return read_script(out, reader, run, err);
    for (size_t i = 0; i < reader_count(run); i++) {
        struct case_bytes word = {"", 0};
        if (reader_bytes(&word, reader, reader_item(run, i), err) < 0)
            return -1;
        add_word(out, reader->arena, word);
    }
    return 0;
}

static bool has_file_to_see(const struct case_file_list *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].kind != FILE_HIDDEN)
            return true;
    return false;
}

/* Adds TEST, with all that depends on the payload. */
static int add_case(struct test_case test, const struct suite_loader *loader,
                    const struct case_bytes *payload, struct error *err)
{
    bool used = false;
    struct suite_reader reader = loader->reader;
    reader.input = payload;
    reader.input_used = &used;
    if (loader->cases->count == SUITE_MAX_CASES)
        return reader_error(err, &reader, loader->node, "more than %d cases; run fewer at a time",
                            SUITE_MAX_CASES);
    if (read_command(&test, &reader, get(loader, "run"), err) < 0 ||
        case_files_read(&test.files, &reader, get(loader, "files"), err) < 0 ||
        reader_bytes(&test.input_stream, &reader, get(loader, "stdin"), err) < 0)
        return -1;
    if (payload && !used)
        return reader_error(
            err, &reader, get(loader, "inputs"),
            "the inputs never reach the tool; put %s in run, stdin or files, or \"$1\" in a script",
            PLACEHOLDER_INPUT);
    if (expect_read(&test.expect, &reader, node_get(loader->node, "expect"),
                    node_get(loader->defaults, "expect"), err) < 0)
        return -1;
    if (test.file && test.policy->scratch && has_file_to_see(&test.files))
        return reader_error(err, &reader, get(loader, "files"),
                            "a scratch workdir is empty, so the tool would see no files; "
                            "add {workdir: {mode: write}} to the case's policy");
    if (test.file && test.policy->scratch && test.expect.checks_changes)
        return reader_error(err, &reader, loader->node,
                            "a scratch workdir is gone with the jail, so 'changed' would check nothing; "
                            "add {workdir: {mode: write}} to the case's policy");
    LIST_ADD(reader.arena, loader->cases, test);
    return 0;
}

/* A baseline identifies a case by its suite, name and input. */
static int refuse_duplicate(const struct suite_loader *loader, const struct test_case *test,
                            struct error *err)
{
    for (size_t i = 0; i < loader->cases->count; i++) {
        const struct test_case *other = &loader->cases->items[i];
        if (!strcmp(other->name, test->name) && !strcmp(other->suite, test->suite) &&
            (!other->input || !test->input || !strcmp(other->input, test->input)))
            return reader_error(
                err, &loader->reader, loader->node,
                "a suite named '%.80s' has this case%s already, at line %zu; give it another name",
                test->suite, test->input ? " with this input" : "", other->line);
    }
    return 0;
}

static int read_case(struct test_case test, const struct suite_loader *loader, struct error *err)
{
    const struct suite_reader *reader = &loader->reader;
    const struct node *inputs = get(loader, "inputs");
    struct payload_list payloads = {0};
    test.line = loader->node->line;
    if (reader_map(reader, loader->node, "a case", case_keys, err) < 0 ||
        reader_text(&test.name, reader, node_get(loader->node, "name"), err) < 0)
        return -1;
    if (!test.name || !*test.name || !reader_count(get(loader, "run")))
        return reader_error(err, reader, loader->node, "a case needs a 'name' and a 'run'");
    if (read_policies(&test, loader, err) < 0 || read_conditions(&test, loader, err) < 0 ||
        case_steps_read(&test.steps, reader, get(loader, "before"), err) < 0)
        return -1;
    if (test.replay && test.steps.count)
        return reader_error(err, reader, loader->node,
                            "a session cannot replay a recording; leave out 'replay' or 'before'");
    if (!inputs)
        return refuse_duplicate(loader, &test, err) < 0 ? -1 : add_case(test, loader, NULL, err);
    if (inputs_read(&payloads, reader, inputs, err) < 0)
        return -1;
    for (size_t i = 0; i < payloads.count; i++) {
        test.input = payloads.items[i].label;
        if (refuse_duplicate(loader, &test, err) < 0 ||
            add_case(test, loader, &payloads.items[i].bytes, err) < 0)
            return -1;
    }
    return 0;
}

static int load_suite(struct suite_loader loader, const char *name, struct error *err)
{
    struct suite_reader *reader = &loader.reader;
    const struct node *root;
    if (reader_open(&root, reader, name, shipped_suites, err) < 0 ||
        reader_map(reader, root, "a suite", (const char *[]){"cases", "name", "defaults", "version", NULL},
                   err) < 0)
        return -1;
    const struct node *cases = node_get(root, "cases"), *version = node_get(root, "version");
    const char *stem = path_name(name), *suffix = strrchr(stem, '.');
    struct test_case common = {
        .suite = arena_copy_n(reader->arena, stem, suffix ? (size_t)(suffix - stem) : strlen(stem)),
        .file = policy_names_a_file(name) ? name : NULL,
        .input_stream = {"", 0},
    };
    loader.defaults = node_get(root, "defaults");
    if (version && strcmp(version->text, "1") != 0)
        return reader_error(err, reader, version,
                            "this tooljail reads suites of version 1; install a later one");
    if (reader_text(&common.suite, reader, node_get(root, "name"), err) < 0 ||
        (loader.defaults && reader_map(reader, loader.defaults, "defaults", case_keys + 1, err) < 0))
        return -1;
    if (!reader_count(cases))
        return reader_error(
            err, reader, root,
            "the suite has no cases; add some, as in cases: [{name: it starts, run: \"true\"}]");
    for (size_t i = 0; i < reader_count(cases); i++) {
        loader.node = reader_item(cases, i);
        if (read_case(common, &loader, err) < 0)
            return -1;
    }
    return 0;
}

static int load_path(const struct suite_loader *loader, const char *name, struct error *err)
{
    struct arena *arena = loader->reader.arena;
    struct string_list entries = {0};
    AUTO_FD int directory =
        policy_names_a_file(name) || !strcmp(name, ".") ? open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0)
        return load_suite(*loader, name, err);
    if (files_names(&entries, arena, directory, "/", err) < 0)
        return error_context(err, "%s", name);
    size_t before = loader->cases->count;
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *slash = name[strlen(name) - 1] == '/' ? "" : "/";
        if (entry[0] != '.' && policy_names_a_file(entry) &&
            load_suite(*loader, arena_printf(arena, "%s%s%s", name, slash, entry), err) < 0)
            return -1;
    }
    if (loader->cases->count > before)
        return 0;
    return error_set(err, 0, "%s holds no .yaml, .yml or .json file; name a suite, or a directory of them",
                     name);
}

int suites_load(struct case_list *out, struct arena *arena, const struct string_list *names,
                const struct string_list *policies, const struct caller *caller, struct error *err)
{
    size_t bytes_used = 0;
    struct suite_loader loader = {
        .cases = out,
        .policies = policies,
        .caller = caller,
        .reader = {.arena = arena, .directory = caller->cwd, .bytes_used = &bytes_used}};
    for (const struct shipped_document *suite = shipped_suites; !names->count && suite->name; suite++)
        if (load_suite(loader, suite->name, err) < 0)
            return -1;
    for (size_t i = 0; i < names->count; i++)
        if (load_path(&loader, names->items[i], err) < 0)
            return -1;
    return 0;
}
