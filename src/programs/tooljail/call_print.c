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

void call_print_fail(struct call_session *session, int code, const char *what)
{
    if (code != EPIPE)
        error_format(&session->write_error, code, "write the %s", what);
    if (!session->signal)
        call_link_cancel(session, code == EPIPE ? SIGPIPE : SIGTERM);
}

/* In pieces that a pipe takes without blocking, so that a reader that stalls cannot hold up a signal. */
static void write_out(struct call_session *session, int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length && session->pass_through;) {
        bool canceled = session->signal;
        size_t piece = length - done < PIPE_BUF ? length - done : PIPE_BUF;
        if (!call_link_await(session, fd, POLLOUT, canceled ? STALL_MS : -1)) {
            session->pass_through = !canceled;
        } else if (fd_write_all(fd, bytes + done, piece) == 0) {
            done += piece;
        } else {
            call_print_fail(session, errno, "output");
            session->pass_through = false;
        }
        session->is_cut |= !session->pass_through;
        session->display.is_cut |= !session->pass_through;
    }
}

static void write_output(struct call_session *session, int fd, const char *bytes, size_t length)
{
    if (length && (fd == STDERR_FILENO || session->is_joined))
        session->mid_line = bytes[length - 1] != '\n';
    if (!display_is_terminal(&session->display, fd)) {
        write_out(session, fd, bytes, length);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    display_add_output(&session->display, fd, &text, bytes, length);
    write_out(session, fd, text.data, text.length);
}

static void write_own_lines(struct call_session *session, const struct buffer *lines)
{
    AUTO_BUFFER struct buffer text = {0};
    if (display_is_terminal(&session->display, STDERR_FILENO)) {
        display_add_own_lines(&session->display, &text, lines);
        lines = &text;
    }
    write_out(session, STDERR_FILENO, lines->data, lines->length);
}

/* Undoes what the tool has left changed in the terminal. */
static void end_output(struct call_session *session)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        AUTO_BUFFER struct buffer text = {0};
        display_add_end(&session->display, fd, &text);
        write_out(session, fd, text.data, text.length);
    }
}

/* Prepares the terminal for our message about a gap in the output. */
static void start_line(struct call_session *session)
{
    end_output(session);
    const char *start = display_line_start(&session->display);
    if (start)
        write_out(session, STDERR_FILENO, start, strlen(start));
}

void call_print_violations(struct call_session *session)
{
    if (!session->unshown.length || session->mid_line || clock_now_us() < session->due_us)
        return;
    write_own_lines(session, &session->unshown);
    buffer_free(&session->unshown);
    session->shown = session->received;
}

static void print(struct call_session *session, size_t stream, const char *bytes, size_t length)
{
    int fd = STDOUT_FILENO + (int)stream;
    const char *newline = session->unshown.length && length ? memrchr(bytes, '\n', length) : NULL;
    size_t head = newline ? (size_t)(newline + 1 - bytes) : 0;
    session->printed[stream] += length;
    write_output(session, fd, bytes, head);
    call_print_violations(session);
    if (head < length)
        write_output(session, fd, bytes + head, length - head);
}

/* After a missed event, as from a lost connection, the rest are printed from the result. */
void call_print_queue_violation(struct call_session *session, const json_t *event)
{
    if (!session->shows_violations || !session->following ||
        member_count(event, "seq") != session->received + 1)
        return;
    struct violation violation = violation_from_json(event);
    report_add_violation(&session->unshown, &violation);
    session->received++;
}

/* The service runs an interrupted call again, under a new id, if it can have had no effect. */
void call_print_follow(struct call_session *session, const char *id)
{
    if (strcmp(session->id, id) == 0)
        return;
    if (session->pass_through && (session->printed[0] || session->printed[1])) {
        start_line(session);
        cli_print("the call was interrupted and ran again, so its output starts over");
    }
    session->printed[0] = session->printed[1] = 0;
    session->missing = (struct error){0};
    session->shown = session->received = 0;
    buffer_free(&session->unshown);
    session->due_us = clock_now_us() + MESSAGE_PERIOD_MS * 1000UL;
    snprintf(session->id, sizeof session->id, "%s", id);
}

static int print_next_piece(struct call_session *session, size_t stream, struct error *err)
{
    AUTO_JSON json_t *params = json_pack("{ss ss sI}", "id", session->id, "stream", output_names[stream],
                                         "offset", (json_int_t)session->printed[stream]);
    AUTO_JSON json_t *piece = call_link_request(session, "read_output", params, err);
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, piece);
    if (!bytes.length)
        return piece ? error_set(err, 0, "the service has less of it than it said") : -1;
    print(session, stream, bytes.data, bytes.length);
    return 0;
}

/* Prints the stream as far as END, or further, from what the service has kept. A gap fails the call. */
static void catch_up(struct call_session *session, size_t stream, uint64_t end)
{
    struct error err = {0, "the call was canceled"};
    uint64_t *printed = &session->printed[stream];
    while (*printed < end && session->pass_through && !session->signal)
        if (print_next_piece(session, stream, &err) < 0)
            break;
    if (*printed >= end || !session->pass_through)
        return;
    start_line(session);
    cli_print("%" PRIu64 " bytes of %s are left out here", end - *printed, output_names[stream]);
    *printed = end;
    session->is_cut = true;
    if (!session->signal && !session->missing.message[0])
        error_format(&session->missing, 0, "the call ran, but its output is incomplete: %s", err.message);
}

/* Prints whatever of BYTES, which start at OFFSET of the stream, has not been printed. */
static void print_at(struct call_session *session, size_t stream, uint64_t offset, const char *bytes,
                     size_t length)
{
    catch_up(session, stream, offset);
    uint64_t printed = session->printed[stream];
    if (printed >= offset && printed - offset < length)
        print(session, stream, bytes + (printed - offset), length - (printed - offset));
}

void call_print_output(struct call_session *session, const json_t *event)
{
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, event);
    print_at(session, member_is(event, "stream", "stderr"), member_count(event, "offset"), bytes.data,
             bytes.length);
}

/* The result has the head and the tail of a stream, or all of it. */
static void print_rest(struct call_session *session, size_t index)
{
    const json_t *stream = json_object_get(session->result, output_names[index]);
    AUTO_BUFFER struct buffer kept = {0};
    member_add_bytes(&kept, stream);
    uint64_t head = member_count(stream, "head_bytes");
    if (head > kept.length || kept.length > member_count(stream, "bytes"))
        return;
    print_at(session, index, 0, buffer_text(&kept), head);
    print_at(session, index, output_tail_offset(stream), buffer_text(&kept) + head, kept.length - head);
}

/* The service does not know of our terminal, so the escape filter's notices are added to its result here. */
static void close_display(struct call_session *session)
{
    end_output(session);
    if (display_may_have_lost_lines(&session->display))
        session->shown = 0;
    struct notices notices = {0};
    display_report(&session->display, &notices);
    for (size_t i = 0; session->result && i < notices.count; i++) {
        if (!json_object_get(session->result, "notices"))
            json_object_set_new(session->result, "notices", json_array());
        json_array_append_new(json_object_get(session->result, "notices"), notice_to_json(&notices.items[i]));
    }
    notices_free(&notices);
}

void call_print_finish(struct call_session *session)
{
    buffer_free(&session->unshown);
    if (session->result)
        call_print_follow(session, member_text(session->result, "id"));
    for (size_t i = 0; session->result && i < OUTPUT_STREAMS; i++)
        print_rest(session, i);
    close_display(session);
}
