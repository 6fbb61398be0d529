/* The rules of `audit.quiet`: checked when they are read, and matched against each refusal. */
#include "lib/policy/values.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/policy/spelling.h"

static const char *const file_ops[] = {"read", "write", "exec"};
static const char *const network_ops[] = {"resolve", "connect", "request", "upload"};

static bool is_path_pattern(const char *target)
{
    return target[0] == '/' || (target[0] == '*' && target[1] == '*');
}

static bool can_match_absolute_path(const char *pattern)
{
    return pattern[0] == '/' || pattern[0] == '*';
}

static int parse_op(void *value, const char *text, const struct source *source, struct error *err)
{
    *(const char **)value = arena_copy(source->arena, text);
    if (string_list_has(STRING_LIST(file_ops), text) || string_list_has(STRING_LIST(network_ops), text) ||
        schema_field(&type_limits, text, strlen(text)) || value_is_syscall(text))
        return 0;
    struct string_list names = {0};
    for (size_t i = 0; i < COUNT(file_ops); i++)
        LIST_ADD(source->arena, &names, file_ops[i]);
    for (size_t i = 0; i < COUNT(network_ops); i++)
        LIST_ADD(source->arena, &names, network_ops[i]);
    schema_list_keys(&names, source->arena, &type_limits, "");
    value_list_syscalls(&names, source->arena);
    error_format(
        err, 0,
        "'%.80s' is not read, write, exec, resolve, connect, request, upload, a system call or a limit",
        text);
    spelling_suggest(err, text, &names);
    return -1;
}

static int parse_target(void *value, const char *text, const struct source *source, struct error *err)
{
    if (text[0] == '/' || text[0] == '~')
        return value_resolve_pattern(value, text, source, err);
    *(const char **)value = arena_copy(source->arena, text);
    return value_check_pattern(text, err);
}

static int parse_program(void *value, const char *text, const struct source *source, struct error *err)
{
    if (text[0] != '~' && !can_match_absolute_path(text))
        return error_set(err, 0, "'%.200s' would never match a program's full path; write \"*/%.200s\"", text,
                         text);
    return parse_target(value, text, source, err);
}

static int finish_rule(void *value, struct error *err)
{
    struct quiet_rule *rule = value;
    if (!rule->op && !rule->target && !rule->program)
        return error_set(err, 0, "a rule needs an op, a target or a program");
    if (!rule->target)
        return 0;
    if (rule->op && string_list_has(STRING_LIST(file_ops), rule->op) &&
        !can_match_absolute_path(rule->target))
        return error_set(err, 0, "the target '%.200s' would never match a full path; write \"**/%.200s\"",
                         rule->target, rule->target);
    /* Leave out the last slash, since a `**` after it also matches no name at all. */
    rule->literal_length = strcspn(rule->target, "*?[\\");
    if (rule->literal_length && rule->target[rule->literal_length - 1] == '/')
        rule->literal_length--;
    return 0;
}

static bool target_matches(const struct quiet_rule *rule, const char *target)
{
    if (!target || strncmp(rule->target, target, rule->literal_length) != 0)
        return false;
    if (is_path_pattern(rule->target))
        return target[0] == '/' && glob_match(rule->target, target);
    return fnmatch(rule->target, target, 0) == 0;
}

const struct quiet_rule *policy_is_quiet(const struct audit_policy *audit, const char *op, const char *target,
                                         const char *program)
{
    for (size_t i = 0; i < audit->quiet.count; i++) {
        const struct quiet_rule *rule = &audit->quiet.items[i];
        if ((!rule->op || strcmp(rule->op, op) == 0) && (!rule->target || target_matches(rule, target)) &&
            (!rule->program || (program && fnmatch(rule->program, program, 0) == 0)))
            return rule;
    }
    return NULL;
}

bool policy_quiet_names(const struct audit_policy *audit, const char *target)
{
    for (size_t i = 0; i < audit->quiet.count; i++)
        if (audit->quiet.items[i].target && target_matches(&audit->quiet.items[i], target))
            return true;
    return false;
}

static const struct type type_op = {.parse = parse_op, .format = value_format_string};
static const struct type type_target = {
    .is_path = true, .parse = parse_target, .format = value_format_string};
static const struct type type_program = {.parse = parse_program, .format = value_format_string};

static const struct field rule_fields[] = {
    {"op", &type_op, offsetof(struct quiet_rule, op)},
    {"target", &type_target, offsetof(struct quiet_rule, target)},
    {"program", &type_program, offsetof(struct quiet_rule, program)},
    {"harmless", &type_switch, offsetof(struct quiet_rule, harmless)},
    {0},
};

const struct type type_quiet_rule = {
    .kind = TYPE_SECTION, .size = sizeof(struct quiet_rule), .fields = rule_fields, .finish = finish_rule};
