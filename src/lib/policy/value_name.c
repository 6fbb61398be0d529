/* Values that are names: of variables, of system calls, and of the format's version. */
#include "lib/policy/values.h"

#include <ctype.h>
#include <seccomp.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/spelling.h"

enum {
    SYSCALL_NUMBERS = 1024
};

static int parse_version(void *value, const char *text, const struct source *source, struct error *err)
{
    (void)value, (void)source;
    if (strcmp(text, "1") != 0 && strcmp(text, "1.0") != 0)
        return error_set(err, 0, "'%.80s' is not supported; this tooljail reads version 1", text);
    return 0;
}

static json_t *format_version(const void *value)
{
    (void)value;
    return json_integer(1);
}

/* The kernel accepts nearly any name, but "A, B", "$A" and "A=1" are mistakes that would match nothing. */
static int check_variable_name(const char *name, const char *forbidden, struct error *err)
{
    const char *at = name;
    while (isgraph((unsigned char)*at) && !strchr(forbidden, *at))
        at++;
    /* What follows a '=' may be a secret, so it stays out of the message. */
    if (*at == '=')
        return error_set(err, 0,
                         "'%.*s=...' is not a variable's name; give a value in env.set, as NAME: VALUE",
                         (int)(at - name), name);
    if (*at || at == name)
        return error_set(err, 0, "'%.80s' is not a variable's name", name);
    return 0;
}

static int parse_variable_pattern(void *value, const char *text, const struct source *source,
                                  struct error *err)
{
    *(struct entry *)value = (struct entry){arena_copy(source->arena, text), source->name};
    if (text[0] == '!')
        return error_set(err, 0, "'%.80s': a pattern cannot be negated", text);
    return check_variable_name(text, "=$,", err);
}

static int parse_variable(void *pair, const char *name, const char *text, const struct source *source,
                          struct error *err)
{
    *(struct variable *)pair =
        (struct variable){arena_copy(source->arena, name), arena_copy(source->arena, text)};
    return check_variable_name(name, "=$,*?[", err);
}

json_t *value_format_variable(const void *pair)
{
    return text_json(((const struct variable *)pair)->value);
}

/* A call that only another architecture has gets a negative number, and is valid: policies are portable. */
bool value_is_syscall(const char *name)
{
    return seccomp_syscall_resolve_name(name) != __NR_SCMP_ERROR;
}

void value_list_syscalls(struct string_list *names, struct arena *arena)
{
    for (int number = 0; number < SYSCALL_NUMBERS; number++) {
        AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (name)
            LIST_ADD(arena, names, arena_copy(arena, name));
    }
}

static int parse_syscall(void *value, const char *text, const struct source *source, struct error *err)
{
    *(struct entry *)value = (struct entry){arena_copy(source->arena, text), source->name};
    if (value_is_syscall(text))
        return 0;
    struct string_list names = {0};
    value_list_syscalls(&names, source->arena);
    error_format(err, 0, "unknown system call '%.80s'", text);
    spelling_suggest(err, text, &names);
    return -1;
}

const struct type type_version = {.parse = parse_version, .format = format_version};
const struct type type_variable_pattern = {
    .size = sizeof(struct entry), .parse = parse_variable_pattern, .format = value_format_string};
const struct type type_variable = {.kind = TYPE_PAIR,
                                   .size = sizeof(struct variable),
                                   .parse_pair = parse_variable,
                                   .format = value_format_variable};
const struct type type_syscall = {
    .size = sizeof(struct entry), .parse = parse_syscall, .format = value_format_string};
