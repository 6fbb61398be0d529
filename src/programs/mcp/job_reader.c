/* Reads a job in rounds, with one `read_output` in flight. */
#include "programs/mcp/job_reader.h"

#include <inttypes.h>
#include <sys/param.h>

#include "lib/base/clock.h"

enum {
    ACTION_ID = JOB_FIRST_ID,
    OUTPUT_ID,
    STATUS_ID,
};

enum {
    HEAD_BYTES = 8 << 10,
    TAIL_BYTES = 24 << 10,
    QUIET_US = 250 * 1000,
    TURN_US = 100 * 1000 /* only one stream can be waited for, so with two the wait is this short */
};

static size_t stream_count(const struct job_reader *reader)
{
    return reader->job.has_input ? 1 : OUTPUT_STREAMS;
}

static void send_for_job(const struct job_reader *reader, int id, const char *method, json_t *params)
{
    json_object_set_new(params, "id", json_string(reader->job.id));
    rpc_send(reader->socket, id, method, params);
}

void job_reader_act(struct job_reader *reader, const char *method, json_t *params)
{
    reader->action_is_pending = true;
    send_for_job(reader, ACTION_ID, method, params);
}

static void request_output(const struct job_reader *reader, uint64_t wait_us)
{
    send_for_job(reader, OUTPUT_ID, "read_output",
                 json_pack("{ss sI sI}", "stream", output_names[reader->stream], "offset",
                           (json_int_t)reader->outputs[reader->stream].offset, "wait_ms",
                           (json_int_t)((wait_us + 999) / 1000)));
}

/* How much longer the read may last. */
static uint64_t time_left_us(const struct job_reader *reader)
{
    uint64_t now = clock_now_us(), end = reader->deadline_us;
    if (reader->mode == JOB_READ_UNTIL_QUIET && (reader->outputs[0].is_cut || reader->outputs[1].is_cut))
        return 0;
    if (reader->mode == JOB_READ_UNTIL_QUIET &&
        reader->outputs[0].text.length + reader->outputs[1].text.length > reader->echo)
        end = MIN(end, reader->last_output_us + QUIET_US);
    return end > now ? end - now : 0;
}

static void start_round(struct job_reader *reader)
{
    reader->stream = 0;
    request_output(reader,
                   stream_count(reader) > 1 ? MIN(time_left_us(reader), TURN_US) : time_left_us(reader));
}

void job_reader_start(struct job_reader *reader, enum job_read_mode mode, double seconds)
{
    reader->mode = mode;
    reader->deadline_us = clock_now_us() + (uint64_t)(seconds * 1e6);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        reader->outputs[i].offset = reader->job.offsets[i];
    start_round(reader);
}

static void skip_to(struct job_output *output, uint64_t offset)
{
    buffer_printf(&output->text, "\n[%" PRIu64 " bytes are left out]\n", offset - output->offset);
    output->offset = offset;
}

/* Adds PIECE, from `read_output`, or its start if too much is new. Returns whether to read the rest at once.
 */
static bool add_piece(struct job_output *output, const json_t *piece)
{
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, piece);
    uint64_t total = member_count(piece, "bytes");
    if (member_count(piece, "skipped")) {
        /* A flood may outrun every read, so only the first gap is read past at once. */
        bool was_cut = output->is_cut;
        skip_to(output, MAX(member_count(piece, "next_offset"), total - MIN(total, TAIL_BYTES)));
        output->is_cut = true;
        return !was_cut;
    }
    uint64_t unread = total > output->offset ? total - output->offset : 0;
    bool cuts = !output->is_cut && output->text.length + unread > HEAD_BYTES + TAIL_BYTES;
    size_t room = HEAD_BYTES + 2 * TAIL_BYTES;
    if (cuts)
        room = HEAD_BYTES;
    else if (output->is_cut)
        room = output->text.length + TAIL_BYTES;
    size_t length = MIN(bytes.length, room - MIN(room, output->text.length));
    buffer_add(&output->text, buffer_text(&bytes), length);
    output->offset += length;
    output->is_done = member_is_true(piece, "done") && length == bytes.length;
    output->is_cut |= cuts;
    if (cuts && total - output->offset > TAIL_BYTES)
        skip_to(output, total - TAIL_BYTES);
    return cuts;
}

bool job_reader_saw_end(const struct job_reader *reader)
{
    return reader->outputs[0].is_done && (stream_count(reader) == 1 || reader->outputs[1].is_done);
}

static void take_output(struct job_reader *reader, const json_t *piece)
{
    struct job_output *output = &reader->outputs[reader->stream];
    uint64_t before = output->offset;
    bool has_rest = add_piece(output, piece);
    if (output->offset != before)
        reader->last_output_us = clock_now_us();
    if (has_rest || ++reader->stream < stream_count(reader))
        request_output(reader, 0);
    else if (!job_reader_saw_end(reader) && time_left_us(reader))
        start_round(reader);
    else
        send_for_job(reader, STATUS_ID, "get", json_object());
}

bool job_reader_take(struct job_reader *reader, const struct rpc_reply *reply)
{
    if (reply->error && !reader->failure.length)
        buffer_add_text(&reader->failure, reply->reason);
    if (reply->id == STATUS_ID) {
        reader->status = json_incref(reply->result);
        return true;
    }
    if (reply->id == ACTION_ID) {
        reader->action_is_pending = false;
        reader->action_result = json_incref(reply->result);
    } else if (reply->error) {
        /* With no output to wait on, `cancel` is what waits for the end. It answers as `get` does. */
        send_for_job(reader, STATUS_ID, reader->mode == JOB_READ_UNTIL_END ? "cancel" : "get", json_object());
    } else {
        take_output(reader, reply->result);
    }
    return false;
}

bool job_reader_found_any(struct job_reader *reader)
{
    AUTO_JSON json_t *news = job_news(&reader->job, reader->status, false);
    return member_is_true(reader->status, "alive") ||
           (!job_reader_saw_end(reader) && !reader->failure.length) || reader->outputs[0].text.length ||
           reader->outputs[1].text.length || json_array_size(json_object_get(news, "violations")) ||
           json_array_size(json_object_get(news, "notices"));
}

void job_reader_abandon(struct job_reader *reader)
{
    job_reader_act(reader, "cancel", json_object());
}

void job_reader_free(struct job_reader *reader)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        buffer_free(&reader->outputs[i].text);
    buffer_free(&reader->failure);
    json_decref(reader->action_result);
    json_decref(reader->status);
    job_free(&reader->job);
}
