/* Has tooljail commit, discard, undo, redo or diff one staged change. */
#include "programs/service/errand.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/rpc/wire.h"
#include "programs/service/service.h"

enum {
    TRIES = 3
};

struct errand {
    struct service *service;
    const char *verb;
    char id[RESULT_ID_SIZE];
    errand_done *done;
    void *owner;
    int tries;
    struct child child;
    struct buffer heard[CHANNEL_END];
};

static bool is_rest(const struct errand *errand)
{
    return strcmp(errand->verb, "rest") == 0;
}

static bool is_diff(const struct errand *errand)
{
    return is_rest(errand) || strcmp(errand->verb, "diff") == 0;
}

static int become_command(void *argument)
{
    if (!child_await(&(int){0}))
        return STATUS_REFUSED;
    const struct errand *errand = argument;
    const struct remit *remit = &errand->service->remit;
    execl(remit->runner, remit->runner, is_diff(errand) ? "diff" : errand->verb, "--state",
          remit->caller.state,
          is_rest(errand)   ? "--rest"
          : is_diff(errand) ? "--"
                            : "--json",
          errand->id, NULL);
    return STATUS_REFUSED;
}

static void forget_output(struct errand *errand)
{
    for (size_t i = 0; i < COUNT(errand->heard); i++)
        buffer_free(&errand->heard[i]);
}

/* Frees REPORT. */
static void finish(struct errand *errand, json_t *report)
{
    errand->service->errands--;
    errand->done(errand->owner, report);
    service_review(errand->service);
    json_decref(report);
    forget_output(errand);
    free(errand);
}

static json_t *failure(const char *message)
{
    return json_pack("{so}", "error", text_json(message));
}

static void attempt(struct errand *errand)
{
    struct error err;
    errand->tries++;
    forget_output(errand);
    int line;
    pid_t pid = child_fork(become_command, errand, &line, &err);
    if (pid < 0 || child_adopt(&errand->child, errand->service->events, pid, line, -1, &err) < 0)
        finish(errand, failure(err.message));
}

static void on_heard(void *owner, enum channel channel, const char *bytes, size_t length)
{
    struct errand *errand = owner;
    if (!is_diff(errand) || errand->heard[channel].length <= CATALOG_OUTPUT_MAX)
        buffer_add(&errand->heard[channel], bytes, length);
}

static json_t *read_patch(const struct buffer *patch, bool is_json)
{
    if (patch->length > CATALOG_OUTPUT_MAX)
        return failure("the patch is larger than 12 MiB; use tooljail diff");
    return is_json ? json_loads(buffer_text(patch), 0, NULL) : wire_bytes(patch->data, patch->length);
}

static void on_ended(void *owner)
{
    struct errand *errand = owner;
    int status = child_reap(&errand->child);
    const struct buffer *output = &errand->heard[CHANNEL_STDOUT];
    /* Each command is safe to repeat, and first finishes what was cut off. */
    if (WIFSIGNALED(status) && errand->tries < TRIES) {
        attempt(errand);
        return;
    }
    json_t *report = !is_diff(errand) ? json_loads(buffer_text(output), 0, NULL)
                     : status == 0    ? read_patch(output, is_rest(errand))
                                      : NULL;
    if (!report) {
        struct error err;
        const char *said = buffer_text(&errand->heard[CHANNEL_STDERR]);
        error_format(&err, 0, "tooljail %s failed with wait status %d", errand->verb, status);
        if (*said)
            error_format(&err, 0, "%.*s", (int)strcspn(said, "\n"), said);
        report = failure(err.message);
    }
    finish(errand, report);
}

void errand_start(struct service *service, const char *verb, const char *id, errand_done *done, void *owner)
{
    struct errand *errand = memory_alloc(sizeof *errand);
    *errand =
        (struct errand){.service = service,
                        .verb = verb,
                        .done = done,
                        .owner = owner,
                        .child = {.streams = true, .heard = on_heard, .ended = on_ended, .owner = errand}};
    snprintf(errand->id, sizeof errand->id, "%s", id);
    service->errands++;
    attempt(errand);
}
