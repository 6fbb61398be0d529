/* A request on the socket: a header with the descriptors, one of which is a file that holds the strings. */
#include "sandbox/session/request.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "sandbox/session/protocol_id.h"

enum {
    STRINGS_MAX = 32 << 20,
    OPTIONAL_FDS = 4, /* the streams, and the late log */
    FIXED_FDS = 2,    /* the client's PID namespace, and the strings */
};

#define PID_NAMESPACE "/proc/self/ns/pid"

struct request_header {
    char version[64];
    struct session_options options;
    bool has_fd[OPTIONAL_FDS];
};

/* Each string is its row's letter, counted from 'a' through both tables, the text, and a NUL. */
static const size_t texts[] = {
    offsetof(struct session_request, id),      offsetof(struct session_request, policy),
    offsetof(struct session_request, workdir), offsetof(struct session_request, cwd),
    offsetof(struct session_request, rule),    offsetof(struct session_request, restart),
};
static const size_t lists[] = {
    offsetof(struct session_request, argv),
    offsetof(struct session_request, env),
    offsetof(struct session_request, caller_env),
    offsetof(struct session_request, own_files),
};

static const char **text_at(const struct session_request *request, size_t row)
{
    return (const char **)((const char *)request + texts[row]);
}

static struct string_list *list_at(const struct session_request *request, size_t row)
{
    return (struct string_list *)((const char *)request + lists[row]);
}

struct session_request session_request_of(enum session_request_kind kind)
{
    const uint64_t same = SESSION_LIMIT_SAME;
    const struct limits limits = {same, same, same, same, same, same, same, same};
    mode_t mask = umask(0077);
    umask(mask);
    return (struct session_request){
        .options = {.kind = kind, .limits = limits, .policy_limits = limits, .uid = getuid(), .umask = mask},
        .streams = {-1, -1, -1},
        .late_log = -1};
}

const char *session_policy_text(struct arena *arena, const struct policy *policy)
{
    AUTO_JSON json_t *document = policy_to_json(policy);
    json_object_del(document, "limits");
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, document);
    return arena_copy(arena, buffer_text(&line));
}

static void add_string(struct buffer *out, size_t row, const char *text)
{
    if (!text)
        return;
    buffer_add(out, &(char){(char)('a' + row)}, 1);
    buffer_add(out, text, strlen(text) + 1);
}

int session_request_send(int connection, const struct session_request *request, struct error *err)
{
    AUTO_BUFFER struct buffer strings = {0};
    for (size_t row = 0; row < COUNT(texts); row++)
        add_string(&strings, row, *text_at(request, row));
    for (size_t row = 0; row < COUNT(lists); row++)
        for (size_t i = 0; i < list_at(request, row)->count; i++)
            add_string(&strings, COUNT(texts) + row, list_at(request, row)->items[i]);
    AUTO_FD int namespace = open(PID_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (namespace < 0)
        return error_set(err, errno == ENOENT ? ESRCH : errno, "open " PID_NAMESPACE);
    AUTO_FD int file = fd_from_bytes("request", buffer_text(&strings), strings.length);
    if (file < 0)
        return error_set(err, errno, "hold the request");

    struct request_header header = {SESSION_PROTOCOL_ID, request->options, {false}};
    const int offered[] = {request->streams[0], request->streams[1], request->streams[2], request->late_log};
    int fds[FIXED_FDS + OPTIONAL_FDS] = {namespace, file};
    size_t count = FIXED_FDS;
    for (size_t i = 0; i < OPTIONAL_FDS; i++)
        if ((header.has_fd[i] = offered[i] >= 0))
            fds[count++] = offered[i];
    if (fd_send(connection, &header, sizeof header, fds, count) < 0)
        return error_set(err, errno == ECONNRESET ? EPIPE : errno, "send the session the request");
    return 0;
}

/*
 * The socket's directory is hidden from the jails of its own state directory, but not from those of another.
 * No process can open a PID namespace above its own, so the descriptor proves that the client is in no jail.
 * Unlike a look at the peer's pid, this has no race with that pid's reuse.
 */
static int check_client(int connection, int namespace, struct error *err)
{
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.uid != geteuid())
        return error_set(err, 0, "the session is another user's");
    AUTO_FD int own = open(PID_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (!fd_same_file(own, namespace))
        return error_set(err, 0, "the session takes no request from a jail, or from another PID namespace");
    return 0;
}

static int read_strings(struct session_request *out, int file, struct arena *arena, struct error *err)
{
    struct stat status;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > STRINGS_MAX)
        return error_set(err, 0, "the request's command and variables exceed %d MiB", STRINGS_MAX >> 20);
    size_t size = (size_t)status.st_size;
    char *bytes = arena_alloc(arena, size + 2);
    if (pread(file, bytes, size, 0) != status.st_size)
        return error_set(err, errno, "read the request");
    for (const char *at = bytes; at < bytes + size; at += strlen(at) + 1) {
        size_t row = (size_t)(*at - 'a');
        if (row >= COUNT(texts) + COUNT(lists))
            return error_set(err, 0, "the request is malformed");
        if (row < COUNT(texts))
            *text_at(out, row) = at + 1;
        else
            LIST_ADD(arena, list_at(out, row - COUNT(texts)), at + 1);
    }
    for (size_t row = 0; row < COUNT(lists); row++) {
        LIST_ADD(arena, list_at(out, row), NULL);
        list_at(out, row)->count--;
    }
    return 0;
}

static int decode(struct session_request *out, const struct request_header *header, int *fds,
                  struct arena *arena, struct error *err)
{
    int *optional[] = {&out->streams[0], &out->streams[1], &out->streams[2], &out->late_log};
    out->options = header->options;
    for (size_t i = 0, next = FIXED_FDS; i < OPTIONAL_FDS; i++)
        if (header->has_fd[i])
            *optional[i] = fd_take(&fds[next++]);
    if ((unsigned)out->options.kind >= SESSION_REQUEST_KINDS)
        return error_set(err, 0, "the request is malformed");
    return read_strings(out, fds[1], arena, err);
}

int session_request_receive(struct session_request *out, int connection, struct arena *arena,
                            struct error *err)
{
    *out = (struct session_request){.streams = {-1, -1, -1}, .late_log = -1};
    struct request_header header = {0};
    int fds[FIXED_FDS + OPTIONAL_FDS];
    ssize_t length = fd_receive(connection, &header, sizeof header, fds, COUNT(fds));
    if (length <= 0)
        return error_set(err, length ? errno : EPIPE, "read the request");
    int status = check_client(connection, fds[0], err);
    if (status == 0 &&
        (length != sizeof header || strncmp(header.version, SESSION_PROTOCOL_ID, sizeof header.version) != 0))
        status = error_set(err, 0, "the session is of another version of tooljail; end it with session stop");
    if (status == 0)
        status = decode(out, &header, fds, arena, err);
    for (size_t i = 0; i < COUNT(fds); i++)
        fd_close(&fds[i]);
    return status;
}

void session_request_close(struct session_request *request)
{
    for (size_t i = 0; i < COUNT(request->streams); i++)
        fd_close(&request->streams[i]);
    fd_close(&request->late_log);
}

void session_control_send(int connection, const struct session_control *control)
{
    send(connection, control, sizeof *control, MSG_DONTWAIT | MSG_NOSIGNAL);
}
