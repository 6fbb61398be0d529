/* Runs tooljail commit, discard, undo, redo or diff on one staged change. */
#include "programs/service/change_command.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs/service/service.h"

enum {
    TRIES = 3
};

struct change_command {
    struct service *service;
    const char *verb;
    char id[RESULT_ID_SIZE];
    change_command_done *done;
    void *owner;
    int tries;
    struct service_child child;
    struct buffer received[CHANNEL_END];
};

static bool is_rest(const struct change_command *command)
{
    return strcmp(command->verb, "rest") == 0;
}

static bool is_diff(const struct change_command *command)
{
    return is_rest(command) || strcmp(command->verb, "diff") == 0;
}

static int exec_command(void *argument)
{
    if (!child_await(&(int){0}))
        return STATUS_REFUSED;
    const struct change_command *command = argument;
    const struct service_config *config = &command->service->config;
    const char *option = is_diff(command) ? "--" : "--json";
    execl(config->runner, config->runner, is_diff(command) ? "diff" : command->verb, "--state",
          config->caller.state, is_rest(command) ? "--rest" : option, command->id, NULL);
    return STATUS_REFUSED;
}

static void free_output(struct change_command *command)
{
    for (size_t i = 0; i < COUNT(command->received); i++)
        buffer_free(&command->received[i]);
}

/* Frees REPORT. */
static void finish(struct change_command *command, json_t *report)
{
    command->service->change_commands--;
    command->done(command->owner, report);
    service_schedule(command->service);
    json_decref(report);
    free_output(command);
    free(command);
}

static json_t *failure(const char *message)
{
    return json_pack("{so}", "error", text_json(message));
}

static void attempt(struct change_command *command)
{
    struct error err;
    command->tries++;
    free_output(command);
    int control;
    pid_t pid = child_fork(exec_command, command, &control, &err);
    if (pid < 0 || child_adopt(&command->child, command->service->events, pid, control, -1, &err) < 0)
        finish(command, failure(err.message));
}

static void on_received(void *owner, enum child_channel channel, const char *bytes, size_t length)
{
    struct change_command *command = owner;
    if (!is_diff(command) || command->received[channel].length <= CATALOG_OUTPUT_MAX)
        buffer_add(&command->received[channel], bytes, length);
}

/* NULL if the command failed without a report. */
static json_t *read_report(const struct change_command *command, int status)
{
    const struct buffer *output = &command->received[CHANNEL_STDOUT];
    if (is_diff(command) && status != 0)
        return NULL;
    if (is_diff(command) && output->length > CATALOG_OUTPUT_MAX)
        return failure("the patch is larger than 12 MiB; use tooljail diff");
    if (is_diff(command) && !is_rest(command))
        return member_pack_bytes(output->data, output->length);
    return json_loads(buffer_text(output), 0, NULL);
}

static void on_ended(void *owner)
{
    struct change_command *command = owner;
    int status = child_reap(&command->child);
    /* Each command is safe to repeat, and first finishes what was cut off. */
    if (WIFSIGNALED(status) && command->tries < TRIES) {
        attempt(command);
        return;
    }
    json_t *report = read_report(command, status);
    if (!report) {
        struct error err;
        const char *errors = buffer_text(&command->received[CHANNEL_STDERR]);
        error_format(&err, 0, "tooljail %s failed with wait status %d", command->verb, status);
        if (*errors)
            error_format(&err, 0, "%.*s", (int)strcspn(errors, "\n"), errors);
        report = failure(err.message);
    }
    finish(command, report);
}

void change_command_start(struct service *service, const char *verb, const char *id,
                          change_command_done *done, void *owner)
{
    struct change_command *command = memory_alloc(sizeof *command);
    *command = (struct change_command){
        .service = service,
        .verb = verb,
        .done = done,
        .owner = owner,
        .child = {.streams = true, .received = on_received, .ended = on_ended, .owner = command}};
    snprintf(command->id, sizeof command->id, "%s", id);
    service->change_commands++;
    attempt(command);
}
