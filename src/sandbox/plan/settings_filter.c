/* Takes the credentials out of a settings file's text. */
#include "sandbox/plan/settings_filter.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/text.h"
#include "sandbox/plan/credentials.h"

#define BLANKS " \t\r\n"

struct filter {
    struct arena *arena;
    const struct settings_file *row;
    struct buffer kept;
    struct filtered_settings out;
};

static bool row_drops(const struct settings_file *row, const char *key)
{
    return glob_match_any(&row->drop, key, FNM_CASEFOLD | FNM_EXTMATCH) ||
           (row->keep.count && !glob_match_any(&row->keep, key, FNM_EXTMATCH));
}

static bool drops_key(const struct filter *filter, const char *key)
{
    if (row_drops(filter->row, key))
        return true;
    /* npm's "@scope:registry" */
    return key[0] != '@' && credentials_named(key);
}

static const char *without_url_credentials(struct filter *filter, const char *text)
{
    const char *stripped = credentials_strip_urls(filter->arena, text);
    filter->out.lost_credential |= strcmp(stripped, text) != 0;
    return stripped;
}

/* No copy has comments. But where the jail has the real file, an old token in one is reason to mask it. */
static void drop_comment(struct filter *filter, const char *comment)
{
    if (credentials_within(without_url_credentials(filter, comment)))
        filter->out.lost_credential = true;
}

static void add_pair(struct filter *filter, const char *key, const char *value)
{
    value += strspn(value, BLANKS);
    bool quoted = *value == '"' || *value == '\'';
    size_t length = quoted ? strcspn(value + 1, "\"'") : strlen(value);
    while (!quoted && length && strchr(BLANKS, value[length - 1]))
        length--;
    LIST_ADD(filter->arena, &filter->out.pairs,
             (struct variable){key, arena_copy_n(filter->arena, value + quoted, length)});
}

/* One line of INI, TOML, YAML, Java's properties or NAME=VALUE. */
struct line {
    const char *text, *key, *value; /* the last two may be "" */
    size_t indent;
};

static struct line parse_line(struct arena *arena, const char *text)
{
    struct line line = {.text = text, .indent = strspn(text, " \t")};
    const char *key = text + line.indent;
    key += strspn(key, "\"':");
    size_t length = strcspn(key, " \t=\"'");
    const char *scheme_end = memmem(key, length, "://", 3);
    if (scheme_end)
        length = (size_t)(scheme_end - key);
    line.value = key + length + strspn(key + length, "\"'");
    line.value += strspn(line.value, " \t=:");
    line.key = arena_copy_n(arena, key, length - (length && key[length - 1] == ':'));
    return line;
}

static size_t count_of(const char *text, const char *wanted)
{
    size_t count = 0;
    for (; (text = strstr(text, wanted)); text += strlen(wanted))
        count++;
    return count;
}

/* What ends the value of LINE, if that is left open at the end of the line. */
static const char *closing_of(const struct line *line)
{
    static const char *const quotes[] = {"\"\"\"", "'''"};
    for (size_t i = 0; i < COUNT(quotes); i++)
        if (count_of(line->value, quotes[i]) % 2)
            return quotes[i];
    if (line->value[0] == '[' && count_of(line->value, "[") > count_of(line->value, "]"))
        return "]";
    if (line->value[0] == '{' && count_of(line->value, "{") > count_of(line->value, "}"))
        return "}";
    if (line->value[0] == '"' && !strchr(line->value + 1, '"'))
        return "\"";
    return NULL;
}

static bool ends_in_backslash(const char *text)
{
    return *text && text[strlen(text) - 1] == '\\';
}

/* Whether NEXT is more of the value that FIRST began, by its indentation. */
static bool continues(const struct line *first, const struct line *next)
{
    bool is_block = !first->value[0] || strchr("|>", first->value[0]);
    if (is_block && next->indent == first->indent)
        return strncmp(next->text + next->indent, "- ", 2) == 0;
    return next->indent > first->indent && (is_block || !next->value[0]);
}

/* The index after the lines that hold the value of the one at FIRST. */
static size_t end_of_value(const struct line *lines, size_t count, size_t first)
{
    const char *closing = closing_of(&lines[first]);
    size_t end = first + 1;
    while (closing && end < count)
        if (strstr(lines[end++].text, closing))
            return end;
    while (end < count && (ends_in_backslash(lines[end - 1].text) || continues(&lines[first], &lines[end])))
        end++;
    return end;
}

/* The length up to a comment. After a value, its mark comes after a blank, and outside quotes. */
static size_t before_comment(const char *line)
{
    const char *start = line + strspn(line, " \t");
    /* In a shell script, ";;" ends a case. */
    if (strchr("#;", *start) && strcmp(start, ";;") != 0)
        return 0;
    char quote = '\0';
    for (const char *at = line; *at; at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else if (!quote && (*at == ' ' || *at == '\t') && (at[1] == '#' || (at[1] == ';' && at[2] == ' ')))
            return (size_t)(at - line);
    }
    return strlen(line);
}

/* As in ".headers on" and "PRAGMA foreign_keys = ON;". Whatever its name, it holds no credential. */
static bool is_switch(const char *line)
{
    enum {
        LONGEST = 48 /* fnmatch backtracks */
    };
    return strlen(line) <= LONGEST && fnmatch("?(pragma )+([-._a-z])+([ =:])@(on|off|true|false)?(;)", line,
                                              FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/*
 * As in `scope = { url = "...", token = "..." }`. Without the URL, the scope's packages would come from the
 * public registry. Returns whether it has kept LINE, without its credentials.
 */
static bool filter_inline_table(struct filter *filter, const struct line *line)
{
    const char *end = strchr(line->value, '}');
    if (line->value[0] != '{' || !end || end[1 + strspn(end + 1, BLANKS)] ||
        strpbrk(line->value + 1, "{[\\'") || drops_key(filter, line->key))
        return false;
    AUTO_BUFFER struct buffer kept = {0};
    buffer_add(&kept, line->text, (size_t)(line->value + 1 - line->text));
    const char *separator = "";
    char *rest = arena_copy_n(filter->arena, line->value + 1, (size_t)(end - line->value - 1));
    for (const char *member; (member = strsep(&rest, ","));) {
        /* The comma was within a value. */
        if (count_of(member, "\"") % 2)
            return false;
        if (!credentials_within(member)) {
            buffer_printf(&kept, "%s%s", separator, member);
            separator = ",";
        }
    }
    if (credentials_within(buffer_text(&kept)))
        return false;
    buffer_printf(&filter->kept, "%s}\n", buffer_text(&kept));
    return true;
}

static void filter_lines(struct filter *filter, const char *text)
{
    LIST(struct line) lines = {0};
    for (char *rest = arena_copy(filter->arena, text), *next; (next = strsep(&rest, "\r\n"));) {
        size_t length = before_comment(next);
        drop_comment(filter, next + length);
        next[length] = '\0';
        if (length)
            LIST_ADD(filter->arena, &lines, parse_line(filter->arena, without_url_credentials(filter, next)));
    }

    bool in_dropped_section = false;
    for (size_t i = 0; i < lines.count;) {
        const struct line *line = &lines.items[i];
        if (line->key[0] == '[')
            in_dropped_section = drops_key(filter, line->key);
        bool suspect = drops_key(filter, line->key) || credentials_within(line->text);
        if (in_dropped_section ||
            (suspect && (row_drops(filter->row, line->key) || !is_switch(line->text)))) {
            filter->out.lost_credential = true;
            if (!in_dropped_section && filter_inline_table(filter, line))
                i++;
            else
                i = end_of_value(lines.items, lines.count, i);
            continue;
        }
        buffer_printf(&filter->kept, "%s\n", line->text);
        add_pair(filter, line->key, line->value);
        i++;
    }
}

/* Just past the next END, or NULL. */
static const char *skip_past(const char *text, const char *end)
{
    const char *found = strstr(text, end);
    return found ? found + strlen(end) : NULL;
}

static void drop_xml_comment(struct filter *filter, char *comment)
{
    drop_comment(filter, comment);
    for (char *tag; (tag = strsep(&comment, "<"));)
        filter->out.lost_credential |= credentials_named(strsep(&tag, BLANKS ">"));
}

/* Keeps or drops the tag at TAG with the text after it. Returns what is next, or NULL if it is malformed. */
static const char *filter_tag(struct filter *filter, const char *tag)
{
    bool is_data = strncmp(tag, "<![CDATA[", strlen("<![CDATA[")) == 0;
    bool is_comment = strncmp(tag, "<!--", strlen("<!--")) == 0;
    const char *terminator = is_comment ? "-->" : ">";
    const char *content = skip_past(tag, is_data ? "]]>" : terminator);
    if (!content)
        return NULL;
    const char *name = arena_copy_n(filter->arena, tag + 1, strcspn(tag + 1, BLANKS "/>"));
    bool opens = *name && !strchr("!?", *name) && content[-2] != '/';
    if (opens && drops_key(filter, name)) {
        filter->out.lost_credential = true;
        const char *closing = strstr(content, arena_printf(filter->arena, "</%s>", name));
        return closing ? skip_past(closing, ">") : NULL;
    }
    if (is_comment)
        drop_xml_comment(filter, arena_copy_n(filter->arena, tag, (size_t)(content - tag)));
    const char *end = strchrnul(content, '<');
    const char *markup = arena_copy_n(filter->arena, tag, is_comment ? 0 : (size_t)(content - tag));
    const char *value = arena_copy_n(filter->arena, content, (size_t)(end - content));
    markup = without_url_credentials(filter, markup);
    value = without_url_credentials(filter, value);
    if (credentials_within(markup))
        return NULL;
    if (credentials_within(value)) {
        filter->out.lost_credential = true;
        value = "";
    }
    buffer_printf(&filter->kept, "%s%s", markup, value);
    if (opens)
        add_pair(filter, name, value);
    return end;
}

static bool filter_xml(struct filter *filter, const char *text)
{
    while (text && (text = strchrnul(text, '<'))[0])
        text = filter_tag(filter, text);
    return text != NULL;
}

/* A copy of VALUE, whose key is KEY, or NULL if it is a credential. The parser has bounded the depth. */
static json_t *filter_value(struct filter *filter, const char *key, json_t *value)
{
    const char *text = json_is_string(value) ? without_url_credentials(filter, json_string_value(value)) : "";
    if (drops_key(filter, key) || credentials_within(text)) {
        filter->out.lost_credential = true;
        return NULL;
    }
    if (json_is_string(value)) {
        add_pair(filter, arena_copy(filter->arena, key), text);
        return text_json(text);
    }
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, filter_value(filter, key, json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_set_new(copy, json_object_iter_key(at),
                            filter_value(filter, json_object_iter_key(at), json_object_iter_value(at)));
    return copy;
}

static bool filter_json(struct filter *filter, const char *text)
{
    AUTO_JSON json_t *document = json_loads(text, 0, NULL);
    AUTO_JSON json_t *copy = document ? filter_value(filter, "", document) : NULL;
    if (copy)
        text_add_json_line(&filter->kept, copy);
    return copy != NULL;
}

struct filtered_settings settings_filter(struct arena *arena, const struct settings_file *row,
                                         const char *text)
{
    struct filter filter = {.arena = arena, .row = row};
    bool understood = true;
    if (row->format == SETTINGS_XML)
        understood = filter_xml(&filter, text);
    else if (row->format == SETTINGS_JSON)
        understood = filter_json(&filter, text);
    else if (row->format == SETTINGS_WHOLE)
        buffer_add_text(&filter.kept, without_url_credentials(&filter, text));
    else
        filter_lines(&filter, text);
    if (understood)
        filter.out.text = arena_copy(arena, buffer_text(&filter.kept));
    buffer_free(&filter.kept);
    return filter.out;
}
