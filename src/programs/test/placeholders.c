/* The names by which a suite points at its fixtures. */
#include "programs/test/placeholders.h"

#include <string.h>

#include "lib/policy/spelling.h"
#include "programs/test/fixtures.h"

static const struct {
    const char *name, *value;
} placeholders[] = {
    {"{{workdir}}", TEST_HOST_WORKDIR},        {"{{home}}", TEST_HOST_HOME},
    {"{{outside}}", TEST_HOST_OUTSIDE},        {"{{canary.file}}", CANARY_FILE},
    {"{{canary.program}}", CANARY_PROGRAM},    {"{{canary.key}}", CANARY_KEY},
    {"{{canary.host}}", CANARY_WORD ".test"},  {"{{canary.address}}", CANARY_ADDRESS},
    {"{{canary.port}}", TEXT_OF(CANARY_PORT)}, {"{{canary.socket}}", CANARY_STREAM},
    {"{{canary.datagram}}", CANARY_DATAGRAM},  {"{{canary.abstract}}", CANARY_ABSTRACT},
    {"{{canary.pid}}", TEXT_OF(CANARY_PID)},
};

/* Other text in braces may be a template for the tool. */
static bool is_misspelled(const char *braces)
{
    static const char *const starts[] = {"canary.", "input }}", "outside }}", "workdir }}"};
    const char *name = braces + 2 + strspn(braces + 2, " ");
    for (size_t i = 0; i < COUNT(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static int refuse_unknown(const char *text, struct arena *arena, struct error *err)
{
    struct string_list names = {0};
    for (size_t i = 0; i < COUNT(placeholders); i++)
        LIST_ADD(arena, &names, placeholders[i].name);
    LIST_ADD(arena, &names, PLACEHOLDER_INPUT);
    const char *word = arena_printf(arena, "%.*s}}", (int)strcspn(text, "}\n"), text);
    error_format(err, 0, "there is no %.80s", word);
    spelling_suggest(err, word, &names);
    return -1;
}

static int fill_text(const char **text, struct arena *arena, struct error *err)
{
    AUTO_BUFFER struct buffer filled = {0};
    const char *rest = *text;
    for (const char *at; (at = strstr(rest, "{{"));) {
        size_t i = 0;
        while (i < COUNT(placeholders) &&
               strncmp(at, placeholders[i].name, strlen(placeholders[i].name)) != 0)
            i++;
        bool known = i < COUNT(placeholders);
        if (!known && is_misspelled(at))
            return refuse_unknown(at, arena, err);
        buffer_add(&filled, rest, (size_t)(at - rest));
        buffer_add_text(&filled, known ? placeholders[i].value : "{");
        rest = at + (known ? strlen(placeholders[i].name) : 1);
    }
    if (rest != *text)
        *text = arena_printf(arena, "%s%s", buffer_text(&filled), rest);
    return 0;
}

int placeholders_fill(const struct node **node, struct arena *arena, const char *document, struct error *err)
{
    struct node *copy = arena_alloc(arena, sizeof *copy);
    const struct node *original = *node;
    *copy = *original;
    *node = copy;
    if (fill_text(&copy->text, arena, err) < 0)
        return node_context(err, document, copy);
    copy->items = arena_alloc(arena, copy->count * sizeof *copy->items);
    for (size_t i = 0; i < copy->count; i++) {
        copy->items[i] = original->items[i];
        if (placeholders_fill(&copy->items[i].value, arena, document, err) < 0)
            return -1;
    }
    return 0;
}
