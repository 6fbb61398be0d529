/* tooljail-flow verify: checks the ledger's hash chain. */
#include <ctype.h>
#include <string.h>

#include "programs/flow/views/format.h"
#include "programs/flow/views/views.h"

static int verify(struct view *view, struct error *err)
{
    char *head = view->settings.head ? arena_copy(&view->arena, view->settings.head) : NULL;
    for (char *digit = head; digit && *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    if (head && (strlen(head) != LEDGER_HASH_SIZE - 1 || head[strspn(head, "0123456789abcdef")]))
        return error_set(err, 0, "--head takes the 64 hexadecimal digits that a run printed");

    struct ledger_summary found;
    bool intact = ledger_verify(&view->ledger, head, &found, err) == 0;
    if (view->settings.json) {
        AUTO_JSON json_t *json =
            intact ? json_pack("{sb sI ss}", "intact", true, "records", (json_int_t)found.records, "head",
                               found.head)
                   : json_pack("{sb so}", "intact", false, "error", text_json(err->message));
        text_add_json_line(&view->out, json);
    } else if (intact) {
        buffer_printf(&view->out, "intact: %s%s%s\n", format_count(&view->arena, found.records, "record"),
                      found.records ? ", the last with the hash " : "", found.head);
    } else {
        cli_print("%s", err->message);
    }
    return intact ? 0 : 1;
}

static const struct option_row rows[] = {
    {"--head", 0, "HASH", FIELD(OPTION_TEXT, head),
     "a hash that a run printed, which must still be in the chain"},
    JSON_ROW,
    LAST_ROWS,
};

const struct view_command view_verify = {
    "verify [OPTIONS]",
    "Checks the ledger's chain of hashes, and exits with 1 if it is broken.\n"
    "Only --head shows that its end was not cut off, or the whole of it rewritten.",
    rows, 0, verify};
