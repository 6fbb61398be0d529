/* What a run and its descendants are waiting for. */
#include "programs/flow/waits.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"

int waits_find(struct waits *out, struct ledger *ledger, const char *id, struct error *err)
{
    AUTO_LEDGER_RUN struct ledger_run run = {0};
    out->open = out->open ? out->open : json_array();
    if (ledger_run_find(&run, ledger, id, err) < 0)
        return -1;
    for (size_t i = 0; i < run.steps.count; i++) {
        const struct ledger_step *step = &run.steps.items[i];
        const char *child = step->reply ? NULL : ledger_step_child(step, &run.arena);
        if (child && waits_find(out, ledger, child, err) < 0)
            return -1;
        if (child || step->reply || !step->wait)
            continue;
        uint64_t due_ms = member_count(step->wait, "due_ms");
        out->can_resume |= step->decision || (due_ms && due_ms <= clock_unix_ms());
        if (!step->decision)
            json_array_append(out->open, step->wait);
    }
    return 0;
}

void waits_free(struct waits *waits)
{
    json_decref(waits->open);
}

const char *waits_root(struct arena *arena, const char *id)
{
    return arena_copy_n(arena, id, strcspn(id, "."));
}
