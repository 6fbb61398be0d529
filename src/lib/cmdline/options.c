/* Command-line options from a table. */
#include "lib/cmdline/options.h"

#include <stdio.h>
#include <string.h>

#include "lib/policy/spelling.h"

/* Not getopt_long: it takes abbreviations, so a new option could break a program that used one. */
static const struct option_row *find(const struct option_row *rows, const char *word, const char **value)
{
    for (const struct option_row *row = rows; row->name; row++) {
        size_t length = strlen(row->name);
        if (strncmp(word, row->name, length) == 0 && (!word[length] || word[length] == '=')) {
            *value = word[length] ? word + length + 1 : NULL;
            return row;
        }
        if (row->letter && word[1] == row->letter) {
            *value = word[2] ? word + 2 : NULL;
            return row;
        }
    }
    return NULL;
}

static void store(void *field, const struct option_row *row, const char *value, struct arena *arena)
{
    struct string_list *list = field;
    struct override_list *overrides = field;
    if (row->kind == OPTION_SWITCH)
        *(bool *)field = true;
    else if (row->kind == OPTION_TEXT)
        *(const char **)field = value;
    else if (row->kind == OPTION_OPTIONAL)
        *(const char **)field = value ? value : "";
    else if (row->kind == OPTION_LIST)
        LIST_ADD(arena, list, value);
    else
        LIST_ADD(arena, overrides, (struct override){row->name, row->key, value});
}

static bool is_option(const char *word)
{
    return word && word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

static bool has_separator(char **words)
{
    while (*words && strcmp(*words, "--") != 0)
        words++;
    return *words;
}

static const char *nearest_name(const struct option_row *rows, const char *word, struct arena *arena)
{
    struct string_list names = {0};
    for (const struct option_row *row = rows; row->name; row++)
        LIST_ADD(arena, &names, row->name);
    return spelling_nearest(arena_copy_n(arena, word, strcspn(word, "=")), &names);
}

static int print_help(const struct command_syntax *syntax)
{
    printf("usage: %s %s\n\n%s\n\n", syntax->program, syntax->usage, syntax->about);
    for (const struct option_row *row = syntax->rows; row->name; row++) {
        if (!row->help)
            continue;
        char letter[] = {'-', row->letter, ',', '\0'}, usage[64];
        snprintf(usage, sizeof usage, "%s %s", row->name, row->value ? row->value : "");
        printf("  %-3s %-25s %s\n", row->letter ? letter : "", usage, row->help);
    }
    return OPTIONS_HELP_PRINTED;
}

int options_parse(void *settings, const struct command_syntax *syntax, char **argv, char ***operands,
                  struct arena *arena, struct error *err)
{
    const char *name = arena_copy_n(arena, syntax->usage, strcspn(syntax->usage, " "));
    const char *problem = NULL, *meant = NULL;
    char **next = argv + 1;
    while (is_option(*next)) {
        const char *word = *next++, *value = NULL, *mistake = NULL;
        const struct option_row *row = find(syntax->rows, word, &value);
        bool is_bare = row && row->kind == OPTION_OPTIONAL && !value && (!*next || **next == '-');
        if (row && row->value && !value && !is_bare && *next && strcmp(*next, "--") != 0)
            value = *next++;
        if (!row)
            mistake = arena_printf(arena, "unknown option '%s'", word);
        else if (row->value && !is_bare && (!value || !*value))
            mistake = arena_printf(arena, "%s needs a value: %s", row->name, row->value);
        else if (!row->value && value)
            mistake = arena_printf(arena, "%s takes no value", row->name);
        else if (row->kind == OPTION_HELP)
            return print_help(syntax);
        else
            store((char *)settings + row->offset, row, value, arena);
        if (!problem && !row)
            meant = nearest_name(syntax->rows, word, arena);
        if (!problem)
            problem = mistake;
        /* An unknown option may have had a value. */
        if (!row && !is_option(*next) && has_separator(next) && strcmp(*next, "--") != 0)
            next++;
    }
    if (*next && strcmp(*next, "--") == 0)
        next++;
    if (operands)
        *operands = next;
    else if (*next && !problem)
        problem = arena_printf(arena, "%s takes only options, not '%s'", name, *next);
    if (!problem)
        return 0;
    error_format(err, 0, "%s; see %s %s --help", problem, syntax->program, name);
    return meant ? error_advise(err, "did you mean '%s'?", meant) : -1;
}
