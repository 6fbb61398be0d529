/* The report as annotations, in the workflow commands of GitHub Actions. */
#include <string.h>

#include "suite/report/forms.h"
#include "suite/report/inert.h"
#include "suite/report/wording.h"

/* The runner decodes these. Inert text has no line break, but it could spell one as %0A. */
static const char *const escapes[] = {"%25", "%3A", "%2C"};

static void add_message(struct buffer *out, const char *text)
{
    inert_add_escaped(out, text, "%", escapes);
}

static void add_property(struct buffer *out, const char *text)
{
    inert_add_escaped(out, text, "%:,", escapes);
}

static void annotate(struct buffer *out, const char *level, const struct tally_case *item,
                     const char *headline)
{
    AUTO_ARENA struct arena arena = {0};
    const char *file = inert_field(&arena, item->record, "file");
    buffer_printf(out, "::%s ", level);
    if (*file) {
        buffer_add_text(out, "file=");
        add_property(out, file);
        buffer_printf(out, ",line=%lld,", json_integer_value(json_object_get(item->record, "line")));
    }
    buffer_add_text(out, "title=");
    add_property(out, wording_title(&arena, item->record));
    buffer_add_text(out, "::");
    add_message(out, headline);
    struct string_list lines = wording_details(&arena, item);
    for (size_t i = 0; i < lines.count; i++) {
        buffer_add_text(out, "%0A");
        add_message(out, lines.items[i]);
    }
    buffer_add_text(out, "\n");
}

/* GitHub shows only a few annotations of each level, so these share one. */
static void annotate_gone(struct buffer *out, const struct tally *tally)
{
    size_t index, count = 0;
    json_t *regression;
    json_array_foreach (tally->regressions, index, regression)
        count += strcmp(json_string_value(json_object_get(regression, "kind")), "gone") == 0;
    if (count)
        buffer_printf(out, "::warning title=tooljail test::this run lacks %zu of the baseline's cases\n",
                      count);
}

void form_github(struct buffer *out, const struct tally *tally)
{
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < tally->cases.count; i++) {
        const struct tally_case *item = &tally->cases.items[i];
        if (tally_is_red(item))
            annotate(out, "error", item,
                     item->status == TALLY_FAILED ? "failed" : wording_cause(&arena, item));
        else if (json_array_size(item->regressions))
            annotate(out, "warning", item, "it differs from the baseline");
    }
    annotate_gone(out, tally);
    const char *shortfall = tally_shortfall(tally);
    if (shortfall)
        buffer_printf(out, "::error title=tooljail test::not a pass: %s\n", shortfall);
}
