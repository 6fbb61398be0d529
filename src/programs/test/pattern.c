/* Reads a pattern for violations. One that can never match must not pass: forbidding it checks nothing. */
#include "programs/test/pattern.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/policy/spelling.h"
#include "lib/policy/values.h"
#include "lib/result/finding.h"
#include "programs/test/fixtures.h"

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

int pattern_read(struct violation_pattern *out, const struct suite_reader *reader, const struct node *node,
                 struct error *err)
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
