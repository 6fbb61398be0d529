/* The violation log of one call. */
#include "lib/result/violations.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/*
 * A kind is a boundary, an op and a rule, none of which the tool can invent. Each kind has its own share,
 * and its first entry always gets in, so that a flood cannot push out or keep out another kind.
 */
enum {
    KIND_ENTRIES = 100,
    KIND_BYTES = 48 << 10,
    ALL_ENTRIES = 1000,
    ALL_BYTES = 256 << 10,
    EVIDENCE_ENTRIES = 100
};

struct violation_kind {
    enum boundary boundary;
    const char *op, *rule;
    size_t entries, bytes;
};

/* FNV-1a: only to skip unequal entries quickly. */
static uint64_t hash_of(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

static struct violation_kind *kind_of(struct violations *log, const struct finding *finding)
{
    for (size_t i = 0; i < log->kinds.count; i++) {
        struct violation_kind *kind = &log->kinds.items[i];
        if (kind->boundary == finding->boundary && !strcmp(kind->op, finding->op) &&
            !strcmp(kind->rule, finding->rule))
            return kind;
    }
    LIST_ADD(&log->arena, &log->kinds,
             (struct violation_kind){.boundary = finding->boundary,
                                     .op = arena_copy(&log->arena, finding->op),
                                     .rule = arena_copy(&log->arena, finding->rule)});
    return &log->kinds.items[log->kinds.count - 1];
}

static bool has_room(const struct violations *log, const struct violation_kind *kind)
{
    return kind->entries == 0 || (kind->entries < KIND_ENTRIES && kind->bytes < KIND_BYTES &&
                                  log->count < ALL_ENTRIES && log->bytes < ALL_BYTES);
}

static void record(struct violations *log, const struct finding *finding)
{
    struct violation_kind *kind = kind_of(log, finding);
    uint64_t hash = hash_of(finding->target);
    for (size_t i = 0; i < log->count; i++) {
        struct violation *known = &log->items[i];
        /* Entries of one kind share its `op`. */
        if (known->hash == hash && known->op == kind->op && !strcmp(known->target, finding->target) &&
            !strcmp(known->program ? known->program : "", finding->program)) {
            known->count++;
            return;
        }
    }
    if (!has_room(log, kind)) {
        log->dropped++;
        return;
    }
    size_t bytes = strlen(finding->target) + strlen(finding->hint) + strlen(finding->program);
    kind->entries++;
    kind->bytes += bytes;
    log->bytes += bytes;
    struct violation entry = {
        .seq = log->count + 1,
        .unix_ms = clock_unix_ms(),
        .count = 1,
        .boundary = boundary_names[finding->boundary],
        .op = kind->op,
        .rule = kind->rule,
        .target = arena_copy(&log->arena, finding->target),
        .hint = arena_copy(&log->arena, finding->hint),
        .program = finding->program[0] ? arena_copy(&log->arena, finding->program) : NULL,
        .pid = finding->pid,
        .hash = hash,
    };
    LIST_ADD(&log->arena, log, entry);
    if (log->added)
        log->added(log->owner, &entry);
}

static void add_evidence(struct violations *log, struct evidence *evidence, const struct finding *finding)
{
    /* A cache has many files, and one hint for them all. */
    uint64_t hash = hash_of(finding->is_temporary ? finding->hint : finding->target);
    size_t glances = 0;
    for (size_t i = 0; i < evidence->count; i++) {
        const struct violation *known = &evidence->items[i];
        if (known->hash == hash && (finding->is_glance || !known->is_glance))
            return;
        glances += known->is_glance;
    }
    /* Neither kind takes the other's room. */
    if ((finding->is_glance ? glances : evidence->count - glances) == EVIDENCE_ENTRIES)
        return;
    struct violation entry = {.op = arena_copy(&log->arena, finding->op),
                              .target = arena_copy(&log->arena, finding->target),
                              .hint = arena_copy(&log->arena, finding->hint),
                              .hash = hash,
                              .via_workdir = finding->via_workdir,
                              .is_glance = finding->is_glance};
    if (finding->program[0])
        entry.program = arena_copy(&log->arena, finding->program);
    LIST_ADD(&log->arena, evidence, entry);
}

bool violations_add(struct violations *log, const struct finding *finding)
{
    const struct quiet_rule *rule = policy_is_quiet(log->policy, finding->op, finding->target,
                                                    finding->program[0] ? finding->program : NULL);
    /* A temporary path is quiet, unless a rule names it: only its own program should read a history. */
    bool quiet = rule || (finding->is_temporary && !policy_quiet_names(log->policy, finding->target));
    /* No program relies on what an earlier run left in /tmp. */
    bool harmless = rule ? rule->harmless : quiet && path_within(finding->target, "/tmp");
    bool is_refusal = finding->kind == FINDING_REFUSAL;
    pthread_mutex_lock(&log->lock);
    if (finding->kind == FINDING_SCRIPT)
        add_evidence(log, &log->scripts, finding);
    else if (finding->kind == FINDING_FILTERED_COPY)
        add_evidence(log, &log->filtered_copies, finding);
    else if (quiet && !harmless && !finding->is_glance)
        add_evidence(log, &log->quieted, finding);
    else if (!quiet && !is_refusal)
        add_evidence(log, &log->stats, finding);
    else if (!quiet)
        record(log, finding);
    log->quiet += quiet && is_refusal;
    pthread_mutex_unlock(&log->lock);
    return !quiet && is_refusal;
}

void violations_free(struct violations *log)
{
    arena_free(&log->arena);
}

bool violation_is_limit(const struct violation *violation)
{
    return strcmp(violation->boundary, boundary_names[BOUNDARY_RESOURCE]) == 0;
}

json_t *violation_to_json(const struct violation *violation)
{
    char time[TIMESTAMP_SIZE];
    return json_pack("{sI ss ss so so so so so sI so}", "seq", (json_int_t)violation->seq, "time",
                     clock_format(time, violation->unix_ms), "boundary", violation->boundary, "op",
                     text_json(violation->op), "target", text_json(violation->target), "rule",
                     text_json(violation->rule), "pid",
                     violation->pid ? json_integer(violation->pid) : json_null(), "program",
                     text_json(violation->program), "count", (json_int_t)violation->count, "hint",
                     text_json(violation->hint));
}
