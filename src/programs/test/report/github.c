/* The report as annotations, in the workflow commands of GitHub Actions. */
#include <string.h>

#include "programs/test/report/forms.h"
#include "programs/test/report/inert.h"
#include "programs/test/report/wording.h"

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

static bool is_of_kind(const json_t *regression, const char *kind)
{
    return strcmp(json_string_value(json_object_get(regression, "kind")), kind) == 0;
}

/* GitHub shows only a few annotations of each level, so these share one. */
static void annotate_gone(struct buffer *out, const struct tally *tally)
{
    size_t index, count = 0;
    json_t *regression;
    json_array_foreach (tally->regressions, index, regression)
        count += is_of_kind(regression, "gone");
    if (count)
        buffer_printf(out, "::warning title=tooljail test::this run lacks %zu of the baseline's cases\n",
                      count);
}

/* One annotation for all LINES, if there are any. */
static void annotate_list(struct buffer *out, const char *level, const char *headline,
                          struct string_list lines)
{
    if (!lines.count)
        return;
    buffer_printf(out, "::%s title=tooljail test::", level);
    add_message(out, headline);
    for (size_t i = 0; i < lines.count; i++) {
        buffer_add_text(out, "%0A");
        add_message(out, lines.items[i]);
    }
    buffer_add_text(out, "\n");
}

static void annotate_openings(struct buffer *out, const struct tally *tally)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list added = {0};
    size_t index;
    json_t *regression;
    json_array_foreach (tally->regressions, index, regression)
        if (is_of_kind(regression, "new_opening"))
            LIST_ADD(&arena, &added, wording_regression(&arena, regression));
    annotate_list(out, "notice", wording_doors(&arena, tally), wording_openings(&arena, tally));
    annotate_list(out, "warning", "the policy is wider than in the baseline", added);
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
    if (tally->options.policy)
        annotate_openings(out, tally);
    const char *shortfall = tally_shortfall(tally);
    if (shortfall)
        buffer_printf(out, "::error title=tooljail test::not a pass: %s\n", shortfall);
}
