/* Prints a call's output and violations. */
#include "programs/tooljail/call_print.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/report.h"
#include "programs/tooljail/call_link.h"
#include "sandbox/supervisor/pump.h"

enum {
    STALL_MS = 1000
};

void call_print_fail(struct call_exchange *exchange, int code, const char *what)
{
    if (code != EPIPE)
        error_format(&exchange->write_error, code, "write the %s", what);
    if (!exchange->signal)
        call_link_cancel(exchange, code == EPIPE ? SIGPIPE : SIGTERM);
}

/* In pieces that a pipe takes without blocking, so that a reader that stalls cannot hold up a signal. */
static void write_out(struct call_exchange *exchange, int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length && exchange->pass_through;) {
        bool canceled = exchange->signal;
        size_t piece = length - done < PIPE_BUF ? length - done : PIPE_BUF;
        if (!call_link_await(exchange, fd, POLLOUT, canceled ? STALL_MS : -1)) {
            exchange->pass_through = !canceled;
        } else if (fd_write_all(fd, bytes + done, piece) == 0) {
            done += piece;
        } else {
            call_print_fail(exchange, errno, "output");
            exchange->pass_through = false;
        }
        exchange->is_cut |= !exchange->pass_through;
        exchange->display.is_cut |= !exchange->pass_through;
    }
}

static void write_output(struct call_exchange *exchange, int fd, const char *bytes, size_t length)
{
    if (length && (fd == STDERR_FILENO || exchange->is_joined))
        exchange->mid_line = bytes[length - 1] != '\n';
    if (!display_is_terminal(&exchange->display, fd)) {
        write_out(exchange, fd, bytes, length);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    display_add_output(&exchange->display, fd, &text, bytes, length);
    write_out(exchange, fd, text.data, text.length);
}

static void write_own_lines(struct call_exchange *exchange, const struct buffer *lines)
{
    AUTO_BUFFER struct buffer text = {0};
    if (display_is_terminal(&exchange->display, STDERR_FILENO)) {
        display_add_own_lines(&exchange->display, &text, lines);
        lines = &text;
    }
    write_out(exchange, STDERR_FILENO, lines->data, lines->length);
}

/* Undoes what the tool has left changed in the terminal. */
static void end_output(struct call_exchange *exchange)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO_BUFFER struct buffer text = {0};
        display_add_end(&exchange->display, fd, &text);
        write_out(exchange, fd, text.data, text.length);
    }
}

/* Prepares the terminal for our message about a gap in the output. */
static void start_line(struct call_exchange *exchange)
{
    end_output(exchange);
    const char *start = display_line_start(&exchange->display);
    if (start)
        write_out(exchange, STDERR_FILENO, start, strlen(start));
}

void call_print_violations(struct call_exchange *exchange)
{
    if (!exchange->unshown.length || exchange->mid_line || clock_now_us() < exchange->due_us)
        return;
    write_own_lines(exchange, &exchange->unshown);
    buffer_free(&exchange->unshown);
    exchange->shown = exchange->received;
}

static void print(struct call_exchange *exchange, size_t stream, const char *bytes, size_t length)
{
    int fd = STDOUT_FILENO + (int)stream;
    const char *newline = exchange->unshown.length && length ? memrchr(bytes, '\n', length) : NULL;
    size_t head = newline ? (size_t)(newline + 1 - bytes) : 0;
    exchange->printed[stream] += length;
    write_output(exchange, fd, bytes, head);
    call_print_violations(exchange);
    if (head < length)
        write_output(exchange, fd, bytes + head, length - head);
}

/* After a missed event, as from a lost connection, the rest are printed from the result. */
void call_print_queue_violation(struct call_exchange *exchange, const json_t *event)
{
    if (!exchange->shows_violations || !exchange->following ||
        member_count(event, "seq") != exchange->received + 1)
        return;
    struct violation violation = violation_from_json(event);
    report_add_violation(&exchange->unshown, &violation);
    exchange->received++;
}

/* The service runs an interrupted call again, under a new id, if it can have had no effect. */
void call_print_follow(struct call_exchange *exchange, const char *id)
{
    if (strcmp(exchange->id, id) == 0)
        return;
    if (exchange->pass_through && (exchange->printed[0] || exchange->printed[1])) {
        start_line(exchange);
        cli_print("the call was interrupted and ran again, so its output starts over");
    }
    exchange->printed[0] = exchange->printed[1] = 0;
    exchange->missing = (struct error){0};
    exchange->shown = exchange->received = 0;
    buffer_free(&exchange->unshown);
    exchange->due_us = clock_now_us() + MESSAGE_PERIOD_MS * 1000UL;
    snprintf(exchange->id, sizeof exchange->id, "%s", id);
}

static int print_next_piece(struct call_exchange *exchange, size_t stream, struct error *err)
{
    AUTO_JSON json_t *params = json_pack("{ss ss sI}", "id", exchange->id, "stream", output_names[stream],
                                         "offset", (json_int_t)exchange->printed[stream]);
    AUTO_JSON json_t *piece = call_link_request(exchange, "read_output", params, err);
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, piece);
    if (member_count(piece, "skipped"))
        return error_set(err, 0, "the service has kept only the newest part of it; see --keep-output");
    if (!bytes.length)
        return piece ? error_set(err, 0, "the service has less of it than it said") : -1;
    print(exchange, stream, bytes.data, bytes.length);
    return 0;
}

/* Prints the stream as far as END, or further, from what the service has kept. A gap fails the call. */
static void catch_up(struct call_exchange *exchange, size_t stream, uint64_t end)
{
    struct error err = {0, "the call was canceled"};
    uint64_t *printed = &exchange->printed[stream];
    while (*printed < end && exchange->pass_through && !exchange->signal)
        if (print_next_piece(exchange, stream, &err) < 0)
            break;
    if (*printed >= end || !exchange->pass_through)
        return;
    start_line(exchange);
    cli_print("%" PRIu64 " bytes of %s are left out here", end - *printed, output_names[stream]);
    *printed = end;
    exchange->is_cut = true;
    if (!exchange->signal && !exchange->missing.message[0])
        error_format(&exchange->missing, 0, "the call ran, but its output is incomplete: %s", err.message);
}

/* Prints whatever of BYTES, which start at OFFSET of the stream, has not been printed. */
static void print_at(struct call_exchange *exchange, size_t stream, uint64_t offset, const char *bytes,
                     size_t length)
{
    catch_up(exchange, stream, offset);
    uint64_t printed = exchange->printed[stream];
    if (printed >= offset && printed - offset < length)
        print(exchange, stream, bytes + (printed - offset), length - (printed - offset));
}

void call_print_output(struct call_exchange *exchange, const json_t *event)
{
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, event);
    print_at(exchange, member_is(event, "stream", "stderr"), member_count(event, "offset"), bytes.data,
             bytes.length);
}

/* The result has the head and the tail of a stream, or all of it. */
static void print_rest(struct call_exchange *exchange, size_t index)
{
    const json_t *stream = json_object_get(exchange->result, output_names[index]);
    AUTO_BUFFER struct buffer kept = {0};
    member_add_bytes(&kept, stream);
    uint64_t head = member_count(stream, "head_bytes");
    if (head > kept.length || kept.length > member_count(stream, "bytes"))
        return;
    print_at(exchange, index, 0, buffer_text(&kept), head);
    print_at(exchange, index, output_tail_offset(stream), buffer_text(&kept) + head, kept.length - head);
}

/* The service does not know of our terminal, so the escape filter's notices are added to its result here. */
static void close_display(struct call_exchange *exchange)
{
    end_output(exchange);
    if (display_may_have_lost_lines(&exchange->display))
        exchange->shown = 0;
    struct notices notices = {0};
    display_report(&exchange->display, &notices);
    for (size_t i = 0; exchange->result && i < notices.count; i++) {
        if (!json_object_get(exchange->result, "notices"))
            json_object_set_new(exchange->result, "notices", json_array());
        json_array_append_new(json_object_get(exchange->result, "notices"),
                              notice_to_json(&notices.items[i]));
    }
    notices_free(&notices);
}

void call_print_finish(struct call_exchange *exchange)
{
    buffer_free(&exchange->unshown);
    if (exchange->result)
        call_print_follow(exchange, member_text(exchange->result, "id"));
    for (size_t i = 0; exchange->result && i < OUTPUT_STREAMS; i++)
        print_rest(exchange, i);
    close_display(exchange);
}
