/* The stdin of `tooljail call`. */
#include "programs/tooljail/call_input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/cmdline/cli.h"

enum {
    CHUNK = 64 << 10,
    WHOLE_MAX = CALL_INPUT_WHOLE_MIB << 20,
    LARGE_PIPE = 1 << 20, /* what any user may ask for, by default */
    POLL_INTERVAL_MS = 20
};

void call_input_open(struct call_input *out)
{
    *out = (struct call_input){.kind = CALL_INPUT_OTHER, .copy = {-1, -1}};
    struct stat status;
    if (fstat(STDIN_FILENO, &status) < 0 || isatty(STDIN_FILENO) || fd_is_dev_null(STDIN_FILENO))
        out->kind = CALL_INPUT_NONE;
    else if (S_ISFIFO(status.st_mode))
        out->kind = CALL_INPUT_PIPE;
    else if (S_ISREG(status.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0)
        out->kind = CALL_INPUT_FILE;
    out->has_ended = out->kind == CALL_INPUT_NONE;
}

void call_input_close(struct call_input *input)
{
    buffer_free(&input->seen);
    fd_close(&input->copy[0]);
    fd_close(&input->copy[1]);
}

static uint64_t end_of_seen(const struct call_input *input)
{
    return input->first + input->seen.length;
}

static short poll_now(int fd, short events)
{
    struct pollfd watched = {fd, events, 0};
    poll(&watched, 1, 0);
    return watched.revents;
}

/* Copies the whole of the pipe, which starts at `taken`, and keeps what is new. */
static int peek_pipe(struct call_input *input)
{
    if (input->copy[0] < 0 && pipe2(input->copy, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    /* With as many buffers as the pipe has, the copy is full when the pipe is. */
    fcntl(input->copy[1], F_SETPIPE_SZ, fcntl(STDIN_FILENO, F_GETPIPE_SZ));
    bool has_no_writer = poll_now(STDIN_FILENO, POLLIN) & POLLHUP;
    ssize_t copied = tee(STDIN_FILENO, input->copy[1], INT_MAX, SPLICE_F_NONBLOCK);
    if (copied < 0)
        return errno == EAGAIN ? 0 : -1;
    input->is_full = !(poll_now(input->copy[1], POLLOUT) & POLLOUT);
    input->has_ended = copied == 0 || (has_no_writer && !input->is_full);
    char chunk[CHUNK];
    ssize_t length;
    for (uint64_t at = input->consumed; (length = read(input->copy[0], chunk, sizeof chunk)) > 0;
         at += (uint64_t)length) {
        size_t known = MIN(end_of_seen(input) - at, (size_t)length);
        buffer_add(&input->seen, chunk + known, (size_t)length - known);
    }
    return 0;
}

static int read_chunk(struct call_input *input)
{
    char chunk[CHUNK];
    ssize_t length;
    if (input->kind == CALL_INPUT_FILE) {
        off_t at = lseek(STDIN_FILENO, 0, SEEK_CUR) + (off_t)(end_of_seen(input) - input->consumed);
        length = pread(STDIN_FILENO, chunk, sizeof chunk, at);
    } else if (poll_now(STDIN_FILENO, POLLIN)) {
        length = read(STDIN_FILENO, chunk, sizeof chunk);
    } else {
        return 0;
    }
    if (length < 0)
        return errno == EAGAIN ? 0 : -1;
    buffer_add(&input->seen, chunk, (size_t)length);
    input->has_ended = length == 0;
    if (input->kind == CALL_INPUT_OTHER)
        input->consumed = end_of_seen(input);
    return 0;
}

/* Adds to `seen` what can be had without waiting. */
static int fetch_more(struct call_input *input)
{
    int (*fetch)(struct call_input *) = input->kind == CALL_INPUT_PIPE ? peek_pipe : read_chunk;
    if (!input->error && fetch(input) < 0)
        input->error = errno;
    return input->error ? -1 : 0;
}

int call_input_fail(const struct call_input *input, struct error *err)
{
    return error_set(err, 0, "read stdin: %s; for no input, add </dev/null", strerror(input->error));
}

void call_input_report_waiting(void)
{
    cli_print("waiting for the end of stdin, by which this call is recognized; for no input, add </dev/null");
}

ssize_t call_input_peek(struct call_input *input, uint64_t offset, const char **bytes)
{
    if (offset == end_of_seen(input) && !input->has_ended && fetch_more(input) < 0)
        return -1;
    *bytes = buffer_text(&input->seen) + (offset - input->first);
    if (offset < end_of_seen(input) || input->has_ended)
        return (ssize_t)(end_of_seen(input) - offset);
    return -1;
}

void call_input_consume(struct call_input *input, uint64_t offset)
{
    offset = MIN(offset, end_of_seen(input));
    if (offset <= input->consumed)
        return;
    if (input->kind == CALL_INPUT_FILE)
        lseek(STDIN_FILENO, (off_t)(offset - input->consumed), SEEK_CUR);
    char chunk[CHUNK];
    /* Another reader of the pipe may have been quicker. */
    while (input->kind == CALL_INPUT_PIPE && input->consumed < offset && poll_now(STDIN_FILENO, POLLIN)) {
        ssize_t length = read(STDIN_FILENO, chunk, MIN(offset - input->consumed, sizeof chunk));
        if (length <= 0)
            break;
        input->consumed += (uint64_t)length;
    }
    input->consumed = offset;
}

void call_input_trim(struct call_input *input, uint64_t offset, size_t keep)
{
    if (offset != end_of_seen(input) || input->seen.length <= keep)
        return;
    input->first = offset;
    buffer_free(&input->seen);
}

/* A pipe that holds what has been seen stays readable, so only its end can be waited for. */
static void await_more(const struct call_input *input)
{
    short events = input->consumed == end_of_seen(input) ? POLLIN : 0;
    if (input->kind != CALL_INPUT_FILE && !input->has_ended)
        poll(&(struct pollfd){STDIN_FILENO, events, 0}, 1, POLL_INTERVAL_MS);
}

static bool is_too_long(const struct call_input *input)
{
    struct stat status;
    if (input->kind == CALL_INPUT_FILE && fstat(STDIN_FILENO, &status) == 0 &&
        status.st_size - lseek(STDIN_FILENO, 0, SEEK_CUR) > WHOLE_MAX)
        return true;
    return end_of_seen(input) > WHOLE_MAX;
}

bool call_input_peek_all(struct call_input *input, int timeout_ms)
{
    uint64_t due_us = clock_now_us() + (uint64_t)timeout_ms * 1000;
    while (!input->has_ended) {
        if (is_too_long(input) || fetch_more(input) < 0 || input->is_full)
            return false;
        if (!input->has_ended && input->kind != CALL_INPUT_FILE && clock_now_us() > due_us)
            return false;
        await_more(input);
    }
    return !is_too_long(input);
}

int call_input_read_all(struct call_input *input, struct error *err)
{
    uint64_t grew_us = clock_now_us();
    bool was_reported = false;
    if (input->kind == CALL_INPUT_PIPE && fcntl(STDIN_FILENO, F_GETPIPE_SZ) < LARGE_PIPE)
        fcntl(STDIN_FILENO, F_SETPIPE_SZ, LARGE_PIPE);
    while (!input->has_ended && !is_too_long(input)) {
        size_t before = input->seen.length;
        if (fetch_more(input) < 0)
            return call_input_fail(input, err);
        if (input->kind == CALL_INPUT_PIPE && (input->is_full || input->consumed))
            call_input_consume(input, end_of_seen(input));
        if (input->seen.length > before || input->has_ended)
            grew_us = clock_now_us();
        if (!was_reported && clock_now_us() - grew_us > CALL_INPUT_QUIET_MS * 1000UL) {
            call_input_report_waiting();
            was_reported = true;
        }
        await_more(input);
    }
    if (is_too_long(input))
        return error_set(err, 0, "stdin is over %d MiB; put it in the workdir, as a file",
                         CALL_INPUT_WHOLE_MIB);
    return 0;
}
