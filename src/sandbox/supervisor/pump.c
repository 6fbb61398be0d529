/* Moves one stream between the caller and the jail. */
#include "sandbox/supervisor/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/memory.h"

enum {
    CHUNK = 64 << 10,
    PAGE = 4096,
    RETRY_MS = 20
};

/* False once the jail is dead. */
static bool await(const struct pump *pump, int fd, short events)
{
    struct pollfd fds[] = {{fd, events, 0}, {pump->stop, POLLIN, 0}};
    return TEMP_FAILURE_RETRY(poll(fds, 2, -1)) > 0 && !fds[1].revents;
}

/* `busy` is set before `paused` is read, and streams_pause does the reverse, so one sees the other. */
static void wait_while_paused(struct pump *pump)
{
    for (pump->busy = true; pump->paused; pump->busy = true) {
        pump->busy = false;
        poll(NULL, 0, RETRY_MS);
    }
}

/* Unlike fd_write_all, this can be abandoned. Returns an errno value. */
static int write_out(struct pump *pump, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length && !pump->abandoned;) {
        wait_while_paused(pump);
        ssize_t written = write(pump->caller, bytes + done, length - done);
        pump->busy = false;
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){pump->caller, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

/* False if the pump is abandoned meanwhile: the other one may be stuck in a write, holding the lock. */
static bool lock_display(const struct pump *pump)
{
    while (!pump->abandoned) {
        uint64_t due_us = clock_now_us() + RETRY_MS * 1000UL;
        struct timespec due = {(time_t)(due_us / 1000000), (long)(due_us % 1000000 * 1000)};
        if (pthread_mutex_clocklock(pump->display_lock, CLOCK_MONOTONIC, &due) == 0)
            return true;
    }
    return false;
}

/* Writes TEXT, which the display has made, and releases its lock. */
static int write_and_unlock(struct pump *pump, const struct buffer *text)
{
    int code = write_out(pump, text->data, text->length);
    /* The write may have stopped within a sequence, which the other pump's text must not finish. */
    pump->display->is_cut |= code || pump->abandoned;
    pthread_mutex_unlock(pump->display_lock);
    return code;
}

/* The tool's BYTES. Returns an errno value. */
static int deliver(struct pump *pump, const char *bytes, size_t length)
{
    if (!length)
        return 0;
    int code = 0;
    pump->mid_line = true;
    if (!pump->display) {
        code = write_out(pump, bytes, length);
    } else if (lock_display(pump)) {
        AUTO_BUFFER struct buffer text = {0};
        display_add_output(pump->display, pump->caller, &text, bytes, length);
        code = write_and_unlock(pump, &text);
    }
    pump->mid_line = code || bytes[length - 1] != '\n';
    return code;
}

static void deliver_own_lines(struct pump *pump, const struct buffer *lines)
{
    if (!pump->display) {
        write_out(pump, lines->data, lines->length);
    } else if (lock_display(pump)) {
        AUTO_BUFFER struct buffer text = {0};
        display_add_own_lines(pump->display, &text, lines);
        write_and_unlock(pump, &text);
    }
}

static void deliver_end(struct pump *pump)
{
    if (!pump->display || !lock_display(pump))
        return;
    AUTO_BUFFER struct buffer text = {0};
    display_add_end(pump->display, pump->caller, &text);
    write_and_unlock(pump, &text);
}

/*
 * A program that has taken its terminal out of canonical mode is drawing a screen, not printing lines. A
 * session's client has a pipe in place of that terminal, and can only go by the output.
 */
static bool is_drawing(const struct pump *pump)
{
    struct termios modes;
    if (tcgetattr(pump->jail, &modes) == 0)
        return !(modes.c_lflag & ICANON);
    return display_has_alternate_screen(pump->display, pump->caller);
}

static bool is_between_lines(const struct pump *pump)
{
    return !pump->mid_line && !(pump->peer && pump->peer->mid_line) && !(pump->is_raw && is_drawing(pump));
}

/* A failed write is noticed when the tool's own output is next written. */
static void insert_messages(struct pump *pump, uint64_t *due_us)
{
    if (!is_between_lines(pump))
        return;
    AUTO_BUFFER struct buffer lines = {0}, text = {0};
    pump->message_source->take(pump->message_source->owner, &lines);
    for (size_t i = 0; i < lines.length; i++) {
        if (lines.data[i] == '\n' && pump->is_raw)
            buffer_add_text(&text, "\r");
        buffer_add(&text, &lines.data[i], 1);
    }
    deliver_own_lines(pump, &text);
    *due_us = clock_now_us() + MESSAGE_PERIOD_MS * 1000UL;
}

static int deliver_with_messages(struct pump *pump, const char *bytes, size_t length, uint64_t *due_us)
{
    const char *newline =
        pump->message_source && clock_now_us() >= *due_us ? memrchr(bytes, '\n', length) : NULL;
    size_t head = newline ? (size_t)(newline + 1 - bytes) : 0;
    int code = deliver(pump, bytes, head);
    if (code)
        return code;
    if (newline)
        insert_messages(pump, due_us);
    return deliver(pump, bytes + head, length - head);
}

/* False once the jail is dead. */
static bool await_output(struct pump *pump, uint64_t *due_us)
{
    struct pollfd fds[] = {{pump->jail, POLLIN, 0}, {pump->stop, POLLIN, 0}};
    while (pump->message_source && poll(fds, COUNT(fds), MESSAGE_PERIOD_MS / 2) == 0)
        if (clock_now_us() >= *due_us)
            insert_messages(pump, due_us);
    return await(pump, pump->jail, POLLIN);
}

void *pump_output(void *argument)
{
    struct pump *pump = argument;
    char chunk[CHUNK];
    uint64_t due_us = clock_now_us() + MESSAGE_PERIOD_MS * 1000UL;
    for (bool alive = true;;) {
        ssize_t length = read(pump->jail, chunk, sizeof chunk);
        if (length < 0 && errno == EAGAIN && alive) {
            alive = await_output(pump, &due_us);
            continue;
        }
        if (length <= 0)
            break;
        if (pump->capture)
            capture_add(pump->capture, chunk, (size_t)length);
        if (pump->caller >= 0)
            pump->error = deliver_with_messages(pump, chunk, (size_t)length, &due_us);
        if (pump->error)
            break;
    }
    /* If the caller has stopped reading, the tool now gets SIGPIPE, as it would outside. */
    fd_close(&pump->jail);
    deliver_end(pump);
    return NULL;
}

/* At most SENT: the tool can reopen its end for writing, and so make it look fuller. */
static size_t unread_of(const struct pump *pump, uint64_t sent)
{
    int unread = 0;
    ioctl(pump->unread, FIONREAD, &unread);
    return (uint64_t)unread < sent ? (size_t)unread : sent;
}

/*
 * The tool cannot have the caller's pipe itself: through /proc/self/fd it could write into it, and the
 * caller may be a shell that reads commands there. So it gets a copy, a page at a time, and each page is
 * taken out of the caller's pipe only as far as the tool has read it.
 */
static void tee_input(struct pump *pump)
{
    char taken[CHUNK];
    /* With room for one buffer, "writable" means "empty". */
    fcntl(pump->jail, F_SETPIPE_SZ, PAGE);
    for (bool alive = true; alive && await(pump, pump->caller, POLLIN);) {
        ssize_t length = tee(pump->caller, pump->jail, sizeof taken, SPLICE_F_NONBLOCK);
        if (length == 0 || (length < 0 && errno != EAGAIN))
            return;
        alive = await(pump, pump->jail, POLLOUT);
        if (length < 0)
            continue;
        size_t used = (size_t)length - (alive ? 0 : unread_of(pump, (size_t)length));
        /* Another reader may have been quicker. */
        if (used && poll(&(struct pollfd){pump->caller, POLLIN, 0}, 1, 0) > 0 &&
            read(pump->caller, taken, used) < 0)
            return;
    }
}

/* A terminal that someone else has taken out of canonical mode is in use by a pager, whose keys these are. */
static bool await_input(const struct pump *pump)
{
    while (await(pump, pump->caller, POLLIN)) {
        struct termios modes;
        if (pump->unread < 0 || tcgetattr(pump->caller, &modes) < 0 || modes.c_lflag & ICANON)
            return true;
        poll(&(struct pollfd){pump->stop, POLLIN, 0}, 1, 100);
    }
    return false;
}

/* Returns 0 at the end of the input or of the jail. */
static ssize_t read_input(struct pump *pump, char chunk[CHUNK])
{
    while (await_input(pump)) {
        wait_while_paused(pump);
        /* A prompt may have taken the keys meanwhile. */
        bool ready = poll(&(struct pollfd){pump->caller, POLLIN, 0}, 1, 0) > 0;
        ssize_t length = ready ? read(pump->caller, chunk, CHUNK) : 0;
        pump->busy = false;
        if (ready)
            return length;
    }
    return 0;
}

/* Reads ahead, and at the end seeks a file back to where the tool stopped reading. */
static void copy_input(struct pump *pump)
{
    char chunk[CHUNK];
    uint64_t taken = 0, sent = 0;
    int read_error = 0;
    for (ssize_t length = 0, done = 0, moved;;) {
        if (done == length) {
            if ((length = read_input(pump, chunk)) < 0)
                read_error = errno;
            if (length <= 0)
                break;
            taken += (uint64_t)length;
            done = 0;
        } else if ((moved = write(pump->jail, chunk + done, (size_t)(length - done))) > 0) {
            sent += (uint64_t)moved;
            done += moved;
        } else if (errno != EAGAIN || !await(pump, pump->jail, POLLOUT)) {
            break;
        }
    }
    fd_close(&pump->jail);
    await(pump, -1, 0);
    /* The tool saw EOF in place of the error, and may have taken part of its input for all of it. */
    if (read_error && read_error != EINTR && sent && !unread_of(pump, sent) && !isatty(pump->caller))
        pump->error = read_error;
    lseek(pump->caller, -(off_t)(taken - sent + unread_of(pump, sent)), SEEK_CUR);
}

void *pump_input(void *argument)
{
    struct pump *pump = argument;
    struct stat status;
    if (fstat(pump->caller, &status) == 0 && S_ISFIFO(status.st_mode))
        tee_input(pump);
    else
        copy_input(pump);
    fd_close(&pump->jail);
    return NULL;
}
