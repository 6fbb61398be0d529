/* The methods `write_stdin` and `read_output`. */
#include "programs/service/call_streams.h"

#include "programs/service/service.h"

int call_streams_write_stdin(struct service *service, const struct ticket *ticket, json_t *params,
                             struct error *err)
{
    struct job *job;
    AUTO_JSON json_t *row = NULL;
    if (queue_find_named(&job, &row, service, params, err) < 0)
        return -1;
    if (!json_is_true(json_object_get(job ? job->params : json_object_get(row, "request"), "open_stdin")))
        return rpc_error(err, RPC_INVALID_PARAMS, "that call was not started with open_stdin");
    if (job && job_has_live_streams(job))
        return live_input_write(&job->input, ticket, params, err);
    /* It has ended, and its commit or its result is still on the way to the disk. */
    if (job) {
        if (archive_find(&service->archive, job->id, NULL, &row, err) < 0)
            return rpc_classify(err, RPC_STORAGE_FAILED);
        json_object_set(row, "result", job->result);
    }
    return live_input_write_ended(row, &service->archive.key, ticket, params, err);
}

int call_streams_read_output(struct service *service, const struct ticket *ticket, json_t *params,
                             struct error *err)
{
    struct job *job;
    AUTO_JSON json_t *row = NULL;
    size_t stream;
    if (output_choose_stream(&stream, params, err) < 0 ||
        queue_find_named(&job, &row, service, params, err) < 0)
        return -1;
    uint64_t offset = wire_count(params, "offset");
    json_t *piece;
    if (job && job_has_live_streams(job))
        piece = kept_output_read(&job->output, stream, offset, err);
    else
        piece =
            kept_output_read_ended(service->remit.caller.state,
                                   job ? job->result : json_object_get(row, "result"), stream, offset, err);
    if (!piece)
        return -1;
    rpc_answer(ticket, piece);
    return 0;
}
