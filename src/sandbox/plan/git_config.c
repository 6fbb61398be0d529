/* Reads and writes the text of git's configuration files. */
#include "sandbox/plan/git_config.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/text.h"

#define BLANKS " \t\r"

struct parser {
    struct arena *arena;
    const char *at;
};

/* CRLF reads as a newline, and so does the end of the text. */
static char next(struct parser *parser)
{
    if (!*parser->at)
        return '\n';
    if (parser->at[0] == '\r' && parser->at[1] == '\n')
        parser->at++;
    return *parser->at++;
}

static void skip_line(struct parser *parser)
{
    while (next(parser) != '\n')
        continue;
}

static bool is_name_character(char c)
{
    return isascii(c) && (isalnum(c) || c == '-');
}

/* From the blank after a section's name to the closing quote. */
static bool parse_subsection(struct parser *parser, struct buffer *out)
{
    parser->at += strspn(parser->at, BLANKS);
    if (next(parser) != '"')
        return false;
    for (char c; (c = next(parser)) != '"';) {
        if (c == '\\')
            c = next(parser);
        if (c == '\n')
            return false;
        buffer_add(out, &c, 1);
    }
    return true;
}

/* In the old form, [section.subsection], the subsection is folded to lower case. */
static bool parse_header(struct parser *parser, struct git_item *out)
{
    AUTO_BUFFER struct buffer name = {0};
    bool dotted = false;
    for (parser->at++; is_name_character(*parser->at) || *parser->at == '.'; parser->at++) {
        char c = *parser->at;
        dotted |= c == '.';
        if (dotted)
            c = (char)tolower(c);
        buffer_add(&name, &c, 1);
    }
    if (strspn(parser->at, BLANKS)) {
        buffer_add_text(&name, ".");
        if (!parse_subsection(parser, &name))
            return false;
    }
    if (next(parser) != ']' || !name.length)
        return false;
    char *rest = arena_copy(parser->arena, buffer_text(&name));
    out->section = strsep(&rest, ".");
    out->subsection = rest;
    out->name = out->value = NULL;
    if (strchr("\n#;", parser->at[strspn(parser->at, BLANKS)]))
        skip_line(parser);
    return true;
}

/* What follows a backslash. A newline continues the value on the next line. */
static bool parse_escape(struct parser *parser, struct buffer *value)
{
    static const char escapes[] = "tbn\\\"", meanings[] = "\t\b\n\\\"";
    char c = next(parser);
    const char *found = strchr(escapes, c);
    if (found)
        buffer_add(value, &meanings[found - escapes], 1);
    return found || c == '\n';
}

static bool parse_value(struct parser *parser, struct git_item *out)
{
    AUTO_BUFFER struct buffer value = {0};
    bool quoted = false;
    size_t blanks = 0;
    for (char c; (c = next(parser)) != '\n';) {
        if (!quoted && strchr(BLANKS, c)) {
            blanks += value.length > 0;
            continue;
        }
        if (!quoted && (c == '#' || c == ';')) {
            skip_line(parser);
            break;
        }
        for (; blanks; blanks--)
            buffer_add_text(&value, " ");
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            buffer_add(&value, &c, 1);
        else if (!parse_escape(parser, &value))
            return false;
    }
    out->value = arena_copy(parser->arena, buffer_text(&value));
    return !quoted;
}

static bool parse_setting(struct parser *parser, struct git_item *out)
{
    if (!isascii(*parser->at) || !isalpha(*parser->at))
        return false;
    while (is_name_character(*parser->at))
        parser->at++;
    out->name = arena_copy_n(parser->arena, out->start, (size_t)(parser->at - out->start));
    out->value = NULL;
    parser->at += strspn(parser->at, " \t");
    char c = next(parser);
    return c == '\n' || (c == '=' && parse_value(parser, out));
}

bool git_config_parse(struct git_config *out, struct arena *arena, const char *text)
{
    struct parser parser = {arena, text + text_bom_length(text, strlen(text))};
    struct git_item item = {.section = ""};
    *out = (struct git_config){.tail = text};
    while (*(parser.at += strspn(parser.at, BLANKS "\n"))) {
        if (*parser.at == '#' || *parser.at == ';') {
            skip_line(&parser);
            continue;
        }
        item.lead = out->tail;
        item.start = parser.at;
        bool (*parse)(struct parser *, struct git_item *) = *parser.at == '[' ? parse_header : parse_setting;
        if (!parse(&parser, &item))
            return false;
        out->tail = item.end = parser.at;
        LIST_ADD(arena, out, item);
    }
    return true;
}

static void write_header(struct buffer *out, const struct git_item *item)
{
    buffer_printf(out, "[%s", item->section);
    if (item->subsection) {
        buffer_add_text(out, " \"");
        for (const char *c = item->subsection; *c; c++) {
            if (*c == '"' || *c == '\\')
                buffer_add_text(out, "\\");
            buffer_add(out, c, 1);
        }
        buffer_add_text(out, "\"");
    }
    buffer_add_text(out, "]\n");
}

static void write_value(struct buffer *out, const char *value)
{
    static const char specials[] = "\t\b\n\\\"", escapes[] = "tbn\\\"";
    bool quoted = *value && (value[0] == ' ' || value[strlen(value) - 1] == ' ' || strpbrk(value, "#;\r"));
    if (quoted)
        buffer_add_text(out, "\"");
    for (const char *c = value; *c; c++) {
        const char *special = strchr(specials, *c);
        if (special)
            buffer_printf(out, "\\%c", escapes[special - specials]);
        else
            buffer_add(out, c, 1);
    }
    if (quoted)
        buffer_add_text(out, "\"");
}

void git_config_write(struct buffer *out, const struct git_item *item)
{
    if (!item->name) {
        write_header(out, item);
        return;
    }
    buffer_printf(out, "\t%s", item->name);
    if (item->value) {
        buffer_add_text(out, " = ");
        write_value(out, item->value);
    }
    buffer_add_text(out, "\n");
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    for (size_t i = config->count; i-- > 0;)
        if (git_item_is(&config->items[i], key))
            return config->items[i].value;
    return NULL;
}

char *git_item_key(struct arena *arena, const struct git_item *item)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_add_text(&key, item->section);
    if (item->subsection)
        buffer_printf(&key, ".%s", item->subsection);
    if (item->name)
        buffer_printf(&key, ".%s", item->name);
    return arena_copy(arena, buffer_text(&key));
}

bool git_item_is(const struct git_item *item, const char *key)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    if (!item->name || !first || strlen(item->section) != (size_t)(first - key) ||
        strncasecmp(item->section, key, (size_t)(first - key)) != 0 ||
        (strcmp(last, ".*") != 0 && strcasecmp(item->name, last + 1) != 0))
        return false;
    if (first == last || !item->subsection)
        return first == last && !item->subsection;
    size_t length = (size_t)(last - first - 1);
    return (length == 1 && first[1] == '*') ||
           (strlen(item->subsection) == length && strncmp(item->subsection, first + 1, length) == 0);
}

bool git_item_is_true(const struct git_item *item)
{
    static const char *const false_values[] = {"", "0", "false", "no", "off"};
    return !item->value || !glob_match_any(STRING_LIST(false_values), item->value, FNM_CASEFOLD);
}

static bool same(const char *a, const char *b, int (*compare)(const char *, const char *))
{
    return a == b || (a && b && compare(a, b) == 0);
}

bool git_items_share_section(const struct git_item *a, const struct git_item *b)
{
    return same(a->subsection, b->subsection, strcmp) && same(a->section, b->section, strcasecmp);
}

bool git_items_equal(const struct git_item *a, const struct git_item *b)
{
    return same(a->value, b->value, strcmp) && same(a->name, b->name, strcasecmp) &&
           git_items_share_section(a, b);
}

size_t git_config_hash_size(const struct git_config *config)
{
    const char *format = git_config_get(config, "extensions.objectformat");
    return format && strcmp(format, "sha256") == 0 ? 32 : 20;
}
