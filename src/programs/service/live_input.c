/* The stdin of a call with `open_stdin`. */
#include "programs/service/live_input.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/ttydefaults.h>
#include <unistd.h>

#include "lib/base/fd.h"

enum {
    PAGE = 4096,
    RETRY_US = 5000
};

struct live_writer {
    struct live_writer *next;
    struct rpc_request rpc;
    bool accepted; /* the write in progress is this one's */
};

static json_t *describe(const char *id, uint64_t read, bool accepted, bool open, bool ended)
{
    return json_pack("{ss sI sb sb sb}", "id", id, "bytes", (json_int_t)read, "accepted", accepted, "open",
                     open, "ended", ended);
}

static void answer_writers(struct live_input *input, bool open)
{
    for (struct live_writer *writer; (writer = input->writers); free(writer)) {
        input->writers = writer->next;
        rpc_answer(&writer->rpc, describe(input->id, input->read, writer->accepted, open, input->ended));
        rpc_release(&writer->rpc);
    }
    buffer_free(&input->pending);
    input->done = input->in_pipe = 0;
}

static void count_as_read(struct live_input *input, size_t length)
{
    if (!length)
        return;
    if (!input->read)
        SHA256Init(&input->hash);
    size_t counted = MIN(length, input->pending.length - input->uncounted - input->done);
    SHA256Update(&input->hash, (const uint8_t *)input->pending.data + input->done, counted);
    input->read += counted;
    input->done += length;
    input->in_pipe -= length;
}

/* The supervisor takes bytes out of the pipe only when the tool has read them. */
static void count_what_left_the_pipe(struct live_input *input)
{
    int left = 0;
    if (input->in_pipe && ioctl(input->ends[0], FIONREAD, &left) == 0 && (size_t)left <= input->in_pipe)
        count_as_read(input, input->in_pipe - (size_t)left);
}

static void advance(struct live_input *input)
{
    count_what_left_the_pipe(input);
    size_t sent = input->done + input->in_pipe;
    if (sent < input->pending.length) {
        ssize_t length = write(input->ends[1], input->pending.data + sent, input->pending.length - sent);
        if (length > 0)
            input->in_pipe += (size_t)length;
    }
    if (input->done < input->pending.length) {
        event_add(input->drained, NULL);
        return;
    }
    if (input->ends_after) {
        input->ended = true;
        event_del(input->drained);
        fd_close(&input->ends[1]);
    }
    answer_writers(input, !input->ended);
}

static void on_drained(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct live_input *input = owner;
    size_t progress = input->done + input->in_pipe, done = input->done;
    advance(input);
    /* In a session the tool has the pipe itself. If it has enlarged that, it is always writable. */
    if (input->writers && input->done == done && input->done + input->in_pipe == progress) {
        event_del(input->drained);
        evtimer_add(input->retry, (&(struct timeval){0, RETRY_US}));
    }
}

int live_input_open(struct live_input *input)
{
    if (pipe2(input->ends, O_CLOEXEC) < 0)
        return -1;
    input->has_pipe = true;
    input->drained = event_new(input->events, input->ends[1], EV_WRITE, on_drained, input);
    input->retry = evtimer_new(input->events, on_drained, input);
    /* With room for one buffer, "writable" means "empty". */
    if (!input->drained || !input->retry || fcntl(input->ends[1], F_SETPIPE_SZ, PAGE) < 0 ||
        fcntl(input->ends[1], F_SETFL, O_NONBLOCK) < 0)
        return -1;
    if (input->writers)
        advance(input);
    return 0;
}

static void hash_read(char out[SHA256_DIGEST_STRING_LENGTH], const struct live_input *input)
{
    SHA2_CTX copy = input->hash;
    if (!input->read)
        SHA256Init(&copy);
    SHA256End(&copy, out);
}

static bool is_at(const json_t *params, uint64_t read)
{
    return !json_object_get(params, "offset") || member_count(params, "offset") == read;
}

static int refuse_other_input(const char *id, struct error *err)
{
    return rpc_error(err, RPC_KEY_REUSED,
                     "the key was used for another request: the call %s read other input; give this one a "
                     "new key",
                     id);
}

int live_input_write(struct live_input *input, const struct rpc_request *rpc, struct error *err)
{
    const json_t *params = rpc->params;
    AUTO_BUFFER struct buffer bytes = {0};
    bool ends = member_is_true(params, "eof"), at_offset = is_at(params, input->read);
    char sha256[SHA256_DIGEST_STRING_LENGTH];
    hash_read(sha256, input);
    if (rpc_decode_param(&bytes, params, "text", "base64", err) < 0)
        return -1;
    if (bytes.length > LIVE_INPUT_WRITE_MAX)
        return rpc_error(err, RPC_INVALID_PARAMS, "one write takes up to %d KiB; send the input in parts",
                         LIVE_INPUT_WRITE_MAX >> 10);
    if (at_offset && json_object_get(params, "sha256") && !member_is(params, "sha256", sha256))
        return refuse_other_input(input->id, err);
    if (!at_offset || input->ended || (!bytes.length && !ends)) {
        rpc_answer(rpc, describe(input->id, input->read, at_offset, !input->ended, input->ended));
        return 0;
    }
    if (input->writers && !json_object_get(params, "offset"))
        return rpc_error(err, RPC_BUSY, "busy: the tool has yet to read the last write; wait for its answer");
    bool is_first = !input->writers;
    struct live_writer *writer = memory_alloc(sizeof *writer);
    *writer = (struct live_writer){input->writers, rpc_hold(rpc), is_first};
    input->writers = writer;
    if (!is_first)
        return 0;
    input->uncounted = ends && input->is_terminal;
    buffer_add(&bytes, &(char){CEOF}, input->uncounted);
    input->pending = bytes;
    bytes = (struct buffer){0};
    input->ends_after = ends && !input->is_terminal;
    if (input->has_pipe)
        advance(input);
    return 0;
}

void live_input_finish(struct live_input *input)
{
    count_what_left_the_pipe(input);
    if (input->drained)
        event_free(input->drained);
    if (input->retry)
        event_free(input->retry);
    input->drained = input->retry = NULL;
    for (size_t i = 0; input->has_pipe && i < COUNT(input->ends); i++)
        fd_close(&input->ends[i]);
    input->has_pipe = false;
    answer_writers(input, false);
}

void live_input_digest(char out[RECORD_DIGEST_SIZE], const struct live_input *input,
                       const struct record_key *key)
{
    char sha256[SHA256_DIGEST_STRING_LENGTH];
    hash_read(sha256, input);
    record_key_digest(out, key, sha256, strlen(sha256));
}

void live_input_reset(struct live_input *input)
{
    live_input_finish(input);
    *input = (struct live_input){.id = input->id, .events = input->events, .is_terminal = input->is_terminal};
}

int live_input_write_ended(const json_t *row, const struct record_key *key, const struct rpc_request *rpc,
                           struct error *err)
{
    const json_t *params = rpc->params, *result = json_object_get(row, "result");
    const char *id = member_text(result, "id"), *sha256 = member_string(params, "sha256");
    /* It did not start, or the service was killed: no input is known to differ from what it read. */
    if (!json_object_get(result, "stdin_bytes")) {
        rpc_answer(rpc, describe(id, member_count(params, "offset"), true, false, false));
        return 0;
    }
    uint64_t read = member_count(result, "stdin_bytes");
    bool at_offset = is_at(params, read);
    if (at_offset && sha256 && json_is_string(json_object_get(row, "key"))) {
        char digest[RECORD_DIGEST_SIZE];
        record_key_digest(digest, key, sha256, strlen(sha256));
        if (!member_is(row, "input_digest", digest))
            return refuse_other_input(id, err);
    }
    rpc_answer(rpc, describe(id, read, at_offset, false, member_count(row, "input_ended")));
    return 0;
}
