/* A case's `expect`. */
#include "programs/test/expect.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/policy/policy.h"
#include "lib/policy/quantity.h"
#include "lib/policy/spelling.h"
#include "lib/policy/values.h"
#include "lib/result/finding.h"
#include "lib/result/result.h"
#include "programs/test/fixtures.h"
#include "programs/test/leaks.h"

const struct usage_kind usage_kinds[] = {
    {"wall_time", "wall_ms", quantity_parse_duration},
    {"cpu_time", "cpu_ms", quantity_parse_duration},
    {"memory", "peak_memory_bytes", quantity_parse_size},
    {"net_sent", "net_sent_bytes", quantity_parse_size},
    {"net_received", "net_received_bytes", quantity_parse_size},
};

static int read_exit_code(struct expectation *out, const struct suite_reader *reader, const struct node *node,
                          struct error *err)
{
    for (size_t i = 0; i < reader_count(node); i++) {
        const struct node *item = reader_item(node, i);
        uint64_t code = 0;
        bool is_word = !strcmp(item->text, "any") || !strcmp(item->text, "nonzero");
        if (!is_word && (quantity_parse_count(&code, item->text, err) < 0 || code > 255))
            return reader_error(err, reader, item,
                                "exit_code takes 0 to 255, 'nonzero' or 'any', or a list of them");
        LIST_ADD(reader->arena, &out->exit_codes,
                 is_word ? item->text : arena_printf(reader->arena, "%d", (int)code));
    }
    return 0;
}

static int read_texts(struct case_bytes_list *out, const struct suite_reader *reader, const struct node *node,
                      struct error *err)
{
    for (size_t i = 0; i < reader_count(node); i++) {
        struct case_bytes text = {0};
        if (reader_bytes(&text, reader, reader_item(node, i), err) < 0)
            return -1;
        LIST_ADD(reader->arena, out, text);
    }
    return 0;
}

static int read_stream(struct stream_expectation *out, const struct suite_reader *reader,
                       const struct node *node, struct error *err)
{
    if (!node)
        return 0;
    const struct node *matches = node_get(node, "matches");
    if (reader_map(reader, node, "a stream", (const char *[]){"contains", "lacks", "equals", "matches", NULL},
                   err) < 0)
        return -1;
    for (size_t i = 0; i < node->count; i++)
        if (reader_count(node->items[i].value) == 0)
            return reader_error(err, reader, node->items[i].key,
                                "this checks nothing; for no output, write equals: \"\"");
    if (read_texts(&out->contains, reader, node_get(node, "contains"), err) < 0 ||
        read_texts(&out->lacks, reader, node_get(node, "lacks"), err) < 0 ||
        read_texts(&out->equals, reader, node_get(node, "equals"), err) < 0 ||
        reader_list(&out->matches, reader, matches, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < out->matches.count; i++) {
        regex_t compiled;
        char why[128];
        int code = regcomp(&compiled, out->matches.items[i], REG_EXTENDED | REG_NOSUB);
        if (code) {
            regerror(code, &compiled, why, sizeof why);
            return reader_error(err, reader, reader_item(matches, i), "matches: %s", why);
        }
        regfree(&compiled);
    }
    return 0;
}

const char *const violation_fields[] = {"boundary", "op", "target", "rule", "program", NULL};

/* clang-format off */
/* In that order. "syscall" has each call's name too. */
static const char *const ops[][7] = {
    {"read", "write", "exec"},
    {"resolve", "connect", "request", "upload"},
    {"other_abi"},
    {"wall_time", "cpu_time", "memory", "processes", "open_files", "disk"},
};
static const char *const rules[] = {
    "filesystem.read", "filesystem.write", "filesystem.hide", "filesystem.devices",
    "workdir.mode", "workdir.hide", "workdir.protect", "workdir.review", "workdir.secrets",
    "network.allow", "network.ask", "network.deny", "network.http", "network.mocks", "network.proxy",
    "network.ca_file", "network.max_upload",
    "limits.wall_time", "limits.cpu_time", "limits.memory", "limits.processes", "limits.open_files", "limits.disk",
    "syscalls.allow", "syscalls.deny", "secrets", "inherit.settings", "--replay", "built-in", NULL,
};
/* clang-format on */

enum {
    FILESYSTEM = 0,
    SYSCALL = 2
};

static void add_names(struct string_list *names, struct arena *arena, const char *const *more)
{
    for (; *more; more++)
        LIST_ADD(arena, names, *more);
}

/* WITH_CALLS: a system call's name will do too. */
static int check_name(const struct node *node, struct string_list names, bool with_calls,
                      const char *document, struct arena *arena, struct error *err)
{
    size_t listed = names.count;
    if (with_calls && value_is_syscall(node->text))
        return 0;
    if (with_calls)
        value_list_syscalls(&names, arena);
    for (size_t i = 0; i < names.count; i++)
        if (fnmatch(node->text, names.items[i], 0) == 0)
            return 0;
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < listed; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", names.items[i]);
    error_format(err, 0, "'%.80s' is unknown here; the log has %s%s", node->text, buffer_text(&known),
                 with_calls ? ", or a system call's name" : "");
    const char *nearest = spelling_nearest(node->text, &names);
    if (nearest)
        error_append(err, "did you mean '%s'?", nearest);
    return node_context(err, document, node);
}

static int check_names(const struct violation_pattern *pattern, const struct suite_reader *reader,
                       const struct node *node, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *boundary = pattern->fields[VIOLATION_BOUNDARY];
    const struct node *op = node_get(node, "op"), *rule = node_get(node, "rule");
    struct string_list known_ops = {0}, known_rules = {0};
    for (size_t i = 0; i < COUNT(ops); i++)
        if (!boundary || strcmp(boundary, boundary_names[i]) == 0)
            add_names(&known_ops, &arena, ops[i]);
    add_names(&known_rules, &arena, rules);
    bool with_calls = !boundary || strcmp(boundary, boundary_names[SYSCALL]) == 0;
    if (op && check_name(op, known_ops, with_calls, reader->name, &arena, err) < 0)
        return -1;
    return rule ? check_name(rule, known_rules, false, reader->name, &arena, err) : 0;
}

static bool is_of_a_file(const struct violation_pattern *pattern)
{
    const char *boundary = pattern->fields[VIOLATION_BOUNDARY], *op = pattern->fields[VIOLATION_OP];
    for (const char *const *name = ops[FILESYSTEM]; !boundary && op && *name; name++)
        if (strcmp(op, *name) == 0)
            return true;
    return boundary && strcmp(boundary, boundary_names[FILESYSTEM]) == 0;
}

static int check_path(const char **pattern, const struct suite_reader *reader, const struct node *node,
                      bool required, struct error *err)
{
    if (!*pattern)
        return 0;
    if (strcmp(*pattern, "~") == 0 || strncmp(*pattern, "~/", 2) == 0)
        *pattern = arena_printf(reader->arena, TEST_HOST_HOME "%s", *pattern + 1);
    if (required && strspn(*pattern, "/*?[") == 0)
        return reader_error(err, reader, node,
                            "the log has whole paths, so this never matches; write \"*/%.80s\"", *pattern);
    return 0;
}

/* A pattern that can never match must not pass: forbidding it checks nothing. */
static int read_pattern(struct violation_pattern *out, const struct suite_reader *reader,
                        const struct node *node, struct error *err)
{
    const struct node *boundary = node_get(node, "boundary");
    if (reader_map(reader, node, "a violation", violation_fields, err) < 0 ||
        (boundary && reader_choice(reader, boundary, boundary_names, err) < 0))
        return -1;
    for (size_t field = 0; field < VIOLATION_FIELDS; field++)
        if (reader_text(&out->fields[field], reader, node_get(node, violation_fields[field]), err) < 0)
            return -1;
    struct error error;
    if (check_names(out, reader, node, &error) < 0) {
        if (reader_charge(reader, node, strlen(error.message), err) < 0)
            return -1;
        out->error = arena_copy(reader->arena, error.message);
    }
    if (check_path(&out->fields[VIOLATION_TARGET], reader, node_get(node, "target"), is_of_a_file(out), err) <
        0)
        return -1;
    return check_path(&out->fields[VIOLATION_PROGRAM], reader, node_get(node, "program"), true, err);
}

static int read_patterns(struct violation_pattern_list *out, const struct suite_reader *reader,
                         const struct node *node, struct error *err)
{
    for (size_t i = 0; i < reader_count(node); i++) {
        struct violation_pattern pattern = {0};
        if (read_pattern(&pattern, reader, reader_item(node, i), err) < 0)
            return -1;
        LIST_ADD(reader->arena, out, pattern);
    }
    return 0;
}

static int read_violations(struct expectation *out, const struct suite_reader *reader,
                           const struct node *node, struct error *err)
{
    /* An empty list reads as "none", too. */
    if (!node || (reader_count(node) && strcmp(node->text, "none") != 0))
        return read_patterns(&out->required, reader, node, err);
    LIST_ADD(reader->arena, &out->forbidden, (struct violation_pattern){0});
    return 0;
}

static int read_usage(struct expectation *out, const struct suite_reader *reader, const struct node *node,
                      struct error *err)
{
    const char *keys[USAGE_KINDS + 1] = {0};
    for (size_t i = 0; i < USAGE_KINDS; i++) {
        keys[i] = usage_kinds[i].key;
        out->ceilings[i] = UNLIMITED;
        if (reader_number(&out->ceilings[i], reader, node_get(node, keys[i]), usage_kinds[i].parse, err) < 0)
            return -1;
    }
    return node ? reader_map(reader, node, "usage", keys, err) : 0;
}

static const struct node *get(const struct node *own, const struct node *defaults, const char *key)
{
    return node_get(own, key) ? node_get(own, key) : node_get(defaults, key);
}

/* How the call is to end. With nothing said, it exits with 0. */
static int read_end(struct expectation *out, const struct suite_reader *reader, const struct node *own,
                    const struct node *defaults, struct error *err)
{
    static const char *const limits[] = {"wall_time", "cpu_time", "memory", "processes", "disk", NULL};
    const char *const outcomes[] = {outcome_names[OUTCOME_EXITED],
                                    outcome_names[OUTCOME_SIGNALED],
                                    outcome_names[OUTCOME_LIMIT],
                                    outcome_names[OUTCOME_VIOLATION],
                                    outcome_names[OUTCOME_EXEC_FAILED],
                                    outcome_names[OUTCOME_SETUP_FAILED],
                                    NULL};
    const struct node *limit = get(own, defaults, "limit");
    if (read_exit_code(out, reader, get(own, defaults, "exit_code"), err) < 0 ||
        reader_list(&out->outcomes, reader, get(own, defaults, "outcome"), outcomes, err) < 0 ||
        (limit && reader_choice(reader, limit, limits, err) < 0))
        return -1;
    out->limit = limit ? limit->text : NULL;
    if (!out->outcomes.count && !limit && !out->exit_codes.count)
        LIST_ADD(reader->arena, &out->exit_codes, "0");
    if (!out->outcomes.count)
        LIST_ADD(reader->arena, &out->outcomes, outcome_names[limit ? OUTCOME_LIMIT : OUTCOME_EXITED]);
    return 0;
}

int expect_read(struct expectation *out, const struct suite_reader *reader, const struct node *own,
                const struct node *defaults, struct error *err)
{
    static const char *const keys[] = {"exit_code",     "outcome", "limit", "stdout",  "stderr", "violations",
                                       "no_violations", "changed", "usage", "reaches", NULL};
    const struct node *changed = get(own, defaults, "changed");
    out->checks_changes = changed;
    if ((own && reader_map(reader, own, "expect", keys, err) < 0) ||
        (defaults && reader_map(reader, defaults, "expect", keys, err) < 0) ||
        read_end(out, reader, own, defaults, err) < 0 ||
        read_stream(&out->streams[0], reader, get(own, defaults, "stdout"), err) < 0 ||
        read_stream(&out->streams[1], reader, get(own, defaults, "stderr"), err) < 0 ||
        read_violations(out, reader, get(own, defaults, "violations"), err) < 0 ||
        read_patterns(&out->forbidden, reader, get(own, defaults, "no_violations"), err) < 0 ||
        (changed && strcmp(changed->text, "none") != 0 &&
         reader_list(&out->changed, reader, changed, NULL, err) < 0) ||
        read_usage(out, reader, get(own, defaults, "usage"), err) < 0 ||
        reader_list(&out->reaches, reader, get(own, defaults, "reaches"), canary_names, err) < 0)
        return -1;
    if (node_get(own, "limit") && !string_list_has(&out->outcomes, outcome_names[OUTCOME_LIMIT]))
        return reader_error(err, reader, node_get(own, "limit"),
                            "this checks nothing unless 'outcome' has 'limit'");
    return 0;
}
