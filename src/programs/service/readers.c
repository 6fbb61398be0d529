/* The method `read_output`. */
#include "programs/service/readers.h"

#include <stdlib.h>

#include "programs/service/late.h"
#include "programs/service/service.h"

enum {
    WAIT_MAX_MS = 60 * 60 * 1000
};

struct output_reader {
    struct output_reader *next;
    struct job *job;
    struct rpc_request rpc;
    size_t stream;
    uint64_t offset;
    struct event *timer;
};

static json_t *read_ended(struct service *service, const json_t *result, size_t stream, uint64_t offset,
                          struct error *err)
{
    uint64_t total;
    if (late_stream_length(&total, &service->call_store, result, stream, err) < 0)
        return NULL;
    return kept_output_read_ended(service->config.caller.state, result, stream, offset, total, err);
}

static json_t *read_job(struct job *job, size_t stream, uint64_t offset, struct error *err)
{
    if (job_has_live_streams(job) || child_is_open(&job->supervisor))
        return kept_output_read(&job->output, stream, offset, err);
    return read_ended(job->service, job->result, stream, offset, err);
}

static void remove_reader(struct output_reader *reader)
{
    struct output_reader **link = &reader->job->readers;
    while (*link != reader)
        link = &(*link)->next;
    *link = reader->next;
    event_free(reader->timer);
    rpc_release(&reader->rpc);
    free(reader);
}

static void answer_reader(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct output_reader *reader = owner;
    struct error err;
    json_t *piece = read_job(reader->job, reader->stream, reader->offset, &err);
    if (piece)
        rpc_answer(&reader->rpc, piece);
    else
        rpc_refuse(&reader->rpc, err.code, NULL, "%s", err.message);
    remove_reader(reader);
}

void readers_wake(struct job *job, bool all)
{
    for (struct output_reader *reader = job->readers, *next; reader; reader = next) {
        next = reader->next;
        if (all || job->output.streams[reader->stream].bytes > reader->offset)
            answer_reader(-1, 0, reader);
    }
}

void readers_refuse(struct job *job, const struct error *err)
{
    for (const struct output_reader *reader = job->readers; reader; reader = reader->next)
        rpc_refuse(&reader->rpc, err->code, NULL, "%s", err->message);
    readers_forget(job, NULL);
}

void readers_forget(struct job *job, const struct service_client *client)
{
    for (struct output_reader *reader = job->readers, *next; reader; reader = next) {
        next = reader->next;
        if (!client || client_of(&reader->rpc) == client)
            remove_reader(reader);
    }
}

static void await_more(struct job *job, const struct rpc_request *rpc, size_t stream, uint64_t offset)
{
    uint64_t wait_ms = member_count(rpc->params, "wait_ms");
    struct output_reader *reader = memory_alloc(sizeof *reader);
    *reader = (struct output_reader){job->readers,  job,
                                     rpc_hold(rpc), stream,
                                     offset,        evtimer_new(job->service->events, answer_reader, reader)};
    job->readers = reader;
    struct timeval timeout = {(time_t)(wait_ms / 1000), (suseconds_t)(wait_ms % 1000 * 1000)};
    evtimer_add(reader->timer, &timeout);
}

int readers_handle(const struct rpc_request *rpc, struct error *err)
{
    struct job *job;
    AUTO_JSON json_t *row = NULL;
    size_t stream;
    uint64_t offset = member_count(rpc->params, "offset"), wait_ms = member_count(rpc->params, "wait_ms");
    if (wait_ms > WAIT_MAX_MS)
        return rpc_error(err, RPC_INVALID_PARAMS, "wait_ms: at most %d", WAIT_MAX_MS);
    if (output_choose_stream(&stream, rpc->params, err) < 0 ||
        queue_find_with_lingering(&job, &row, rpc, err) < 0)
        return -1;
    AUTO_JSON json_t *piece =
        job ? read_job(job, stream, offset, err)
            : read_ended(client_of(rpc)->service, json_object_get(row, "result"), stream, offset, err);
    if (!piece)
        return -1;
    if (job && wait_ms && member_count(piece, "next_offset") == offset && !member_is_true(piece, "done"))
        await_more(job, rpc, stream, offset);
    else
        rpc_answer(rpc, json_incref(piece));
    return 0;
}
