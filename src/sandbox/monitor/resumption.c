/* Resumes a call that an ignored signal has cut short. */
#include "sandbox/monitor/resumption.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "sandbox/monitor/tracee.h"

enum timeout_source {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_RECEIVE, /* an option of the socket that is the first argument */
    TIMEOUT_SEND,
};

enum data_shape {
    DATA_NONE,
    DATA_BUFFER,  /* an address, and then a length */
    DATA_VECTOR,  /* an array of iovec, and then a count */
    DATA_MESSAGE, /* a msghdr */
};

/* Arguments are counted from 1; 0 is "has none". */
struct resumable {
    long number;
    enum timeout_source source;
    uint8_t timeout;
    int timeout_error; /* 0: it returns 0 */
    enum data_shape shape;
    uint8_t data, flags;
    long piece_call; /* takes a descriptor, one buffer and the flags */
};

/* signal(7) lists those that fail with EINTR though no handler ran. */
static const struct resumable resumables[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, .timeout = 4},
#endif
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, .timeout = 4},
    {SYS_epoll_pwait2, TIMEOUT_TIMESPEC, .timeout = 4},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, .timeout = 5},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, .timeout = 3, .timeout_error = EAGAIN},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, .timeout = 4, .timeout_error = EAGAIN},
    {SYS_semop, .source = TIMEOUT_NONE},
    {SYS_getrandom, TIMEOUT_NONE, .shape = DATA_BUFFER, .data = 1},
    {SYS_accept, TIMEOUT_RECEIVE, .timeout_error = EAGAIN},
    {SYS_accept4, TIMEOUT_RECEIVE, .timeout_error = EAGAIN},
    {SYS_recvmmsg, TIMEOUT_RECEIVE, .timeout_error = EAGAIN},
    {SYS_read, TIMEOUT_RECEIVE, 0, EAGAIN, DATA_BUFFER, .data = 2},
    {SYS_readv, TIMEOUT_RECEIVE, 0, EAGAIN, DATA_VECTOR, .data = 2, .piece_call = SYS_read},
    {SYS_recvfrom, TIMEOUT_RECEIVE, 0, EAGAIN, DATA_BUFFER, .data = 2, .flags = 4},
    {SYS_recvmsg, TIMEOUT_RECEIVE, 0, EAGAIN, DATA_MESSAGE, .data = 2, .flags = 3,
     .piece_call = SYS_recvfrom},
    {SYS_connect, TIMEOUT_SEND, .timeout_error = EINPROGRESS},
    {SYS_sendfile, TIMEOUT_SEND, .timeout_error = EAGAIN},
    {SYS_sendmmsg, TIMEOUT_SEND, .timeout_error = EAGAIN},
    {SYS_write, TIMEOUT_SEND, 0, EAGAIN, DATA_BUFFER, .data = 2},
    {SYS_writev, TIMEOUT_SEND, 0, EAGAIN, DATA_VECTOR, .data = 2, .piece_call = SYS_write},
    {SYS_sendto, TIMEOUT_SEND, 0, EAGAIN, DATA_BUFFER, .data = 2, .flags = 4},
    {SYS_sendmsg, TIMEOUT_SEND, 0, EAGAIN, DATA_MESSAGE, .data = 2, .flags = 3, .piece_call = SYS_sendto},
};

static const struct resumable *find_kind(long number)
{
    for (size_t i = 0; i < COUNT(resumables); i++)
        if (resumables[i].number == number)
            return &resumables[i];
    return NULL;
}

static uint64_t argument(const struct resumption *resumption, unsigned number)
{
    return number ? resumption->call.arguments[number - 1] : 0;
}

static bool has_descriptor(const struct resumable *kind)
{
    return kind->source == TIMEOUT_RECEIVE || kind->source == TIMEOUT_SEND;
}

/* -1 for what is no socket. */
static int socket_option(int fd, int name)
{
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

/* Whether only a signal, an error or a timeout can make the transfer short. */
static bool transfers_all(const struct resumption *resumption, int fd)
{
    enum {
        MEMORY_DEVICES = 1 /* /dev/zero, /dev/urandom and their like */
    };
    const struct resumable *kind = resumption->kind;
    struct stat status;
    if (kind->shape == DATA_NONE || !has_descriptor(kind))
        return kind->shape != DATA_NONE;
    if (fstat(fd, &status) < 0)
        return false;
    bool is_stream = socket_option(fd, SO_TYPE) == SOCK_STREAM;
    if (kind->source == TIMEOUT_SEND)
        return is_stream || S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
    if (!is_stream)
        return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES;
    uint64_t flags = argument(resumption, kind->flags);
    /* The second is how a seed's random device is made to fill every read. */
    return !(flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) &&
           (flags & MSG_WAITALL || socket_option(fd, SO_RCVLOWAT) == INT_MAX);
}

/* 0 for no timeout, or one that is as good as none. */
static uint64_t deadline_after(uint64_t start_us, int64_t seconds, int64_t microseconds)
{
    if (seconds < 0 || seconds > INT_MAX || microseconds < 0)
        return 0;
    return start_us + (uint64_t)seconds * 1000000 + (uint64_t)microseconds;
}

static uint64_t wait_deadline(const struct resumption *resumption, pid_t tid, uint64_t began_us)
{
    uint64_t timeout = argument(resumption, resumption->kind->timeout);
    struct timespec length;
    if (resumption->kind->source == TIMEOUT_MILLISECONDS)
        return deadline_after(began_us, 0, (int64_t)(int)timeout * 1000);
    if (!timeout || !tracee_read(tid, timeout, &length, sizeof length))
        return 0;
    return deadline_after(began_us, length.tv_sec, length.tv_nsec / 1000);
}

static uint64_t socket_deadline(const struct resumable *kind, int fd)
{
    struct timeval length;
    int option = kind->source == TIMEOUT_SEND ? SO_SNDTIMEO : SO_RCVTIMEO;
    if (getsockopt(fd, SOL_SOCKET, option, &length, &(socklen_t){sizeof length}) < 0 ||
        (!length.tv_sec && !length.tv_usec))
        return 0;
    return deadline_after(clock_now_us(), length.tv_sec, length.tv_usec);
}

/* Sets PIECE to the address and length of what is left of the first unfinished buffer, if there is one. */
static bool find_piece(const struct resumption *resumption, pid_t tid, uint64_t piece[2])
{
    const struct resumable *kind = resumption->kind;
    uint64_t address = argument(resumption, kind->data), count = argument(resumption, kind->data + 1U);
    uint64_t buffers[IOV_MAX][2] = {{address, count}};
    if (kind->shape == DATA_MESSAGE) {
        struct msghdr message;
        if (!tracee_read(tid, address, &message, sizeof message))
            return false;
        address = (uintptr_t)message.msg_iov;
        count = message.msg_iovlen;
    }
    if (kind->shape == DATA_BUFFER)
        count = 1;
    else if (count > IOV_MAX || !tracee_read(tid, address, buffers, count * sizeof *buffers))
        return false;
    uint64_t skipped = resumption->done;
    for (size_t i = 0; i < count; skipped -= buffers[i++][1]) {
        if (skipped < buffers[i][1]) {
            piece[0] = buffers[i][0] + skipped;
            piece[1] = buffers[i][1] - skipped;
            return true;
        }
    }
    return false;
}

/* Has the thread make the call again, or one for its next piece. False if nothing is left. */
static bool restart_call(const struct resumption *resumption, pid_t tid)
{
    const struct resumable *kind = resumption->kind;
    long number = kind->number;
    uint64_t arguments[CALL_ARGUMENTS];
    memcpy(arguments, resumption->call.arguments, sizeof arguments);
    if (resumption->done) {
        if (!find_piece(resumption, tid, &arguments[kind->data - 1]))
            return false;
        if (kind->piece_call) {
            number = kind->piece_call;
            arguments[3] = argument(resumption, kind->flags);
            arguments[4] = arguments[5] = 0;
        }
    }
    registers_replace(tid, &resumption->call, number, arguments);
    return true;
}

bool resumption_may_apply(const struct stopped_call *call)
{
    const struct resumable *kind = find_kind(call->number);
    if (!kind || call->restartable)
        return false;
    return call->result == -EINTR || (call->result > 0 && kind->shape != DATA_NONE);
}

void resumption_begin(struct resumption *resumption, pid_t tid, const struct stopped_call *call,
                      uint64_t wait_began_us)
{
    const struct resumable *kind = find_kind(call->number);
    AUTO_FD int fd = has_descriptor(kind) ? tracee_fd(tid, (int)call->arguments[0]) : -1;
    *resumption = (struct resumption){.call = *call, .kind = kind, .timeout_result = -kind->timeout_error};
    resumption->transfers_all = transfers_all(resumption, fd);
    if (!wait_began_us)
        wait_began_us = clock_now_us();
    if (has_descriptor(kind))
        resumption->deadline_us = socket_deadline(kind, fd);
    else
        resumption->deadline_us = wait_deadline(resumption, tid, wait_began_us);
    if (call->number == SYS_connect && socket_option(fd, SO_DOMAIN) == AF_UNIX)
        resumption->timeout_result = -EAGAIN;

    if (call->result > 0) {
        resumption->done = (uint64_t)call->result;
        resumption->active = resumption->transfers_all && restart_call(resumption, tid);
    } else if (!has_descriptor(kind) || resumption->deadline_us) {
        resumption->active = restart_call(resumption, tid);
    }
}

/* As in the kernel, what was transferred outranks an error. */
static void finish(struct resumption *resumption, pid_t tid, long result)
{
    if (resumption->done)
        result = (long)resumption->done;
    registers_return(tid, &resumption->call, result);
    resumption->active = false;
}

void resumption_step(struct resumption *resumption, pid_t tid)
{
    long result;
    resumption->in_call = !registers_call_ended(tid, &result);
    if (resumption->in_call)
        return;
    bool progressed = result > 0 && resumption->transfers_all;
    if (progressed)
        resumption->done += (uint64_t)result;
    bool expired = resumption->deadline_us && clock_now_us() >= resumption->deadline_us;
    /* A repeated connect gives EALREADY where the first gives EINPROGRESS. */
    if (result == -EALREADY || (result == -EINTR && expired))
        finish(resumption, tid, resumption->timeout_result);
    else if ((result != -EINTR && !progressed) || !restart_call(resumption, tid))
        finish(resumption, tid, result);
}

void resumption_cancel(struct resumption *resumption, pid_t tid)
{
    finish(resumption, tid, -EINTR);
}
