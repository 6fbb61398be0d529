/* Requests to a session that have one answer, and its stop. */
#include "programs/tooljail/session_ask.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "lib/base/fd.h"
#include "lib/rpc/client.h"
#include "sandbox/session/registry.h"

enum {
    ANSWER_TIMEOUT_MS = 10000,
    SIGNAL_AFTER_MS = 2000,
    STOP_TIMEOUT_MS = 10 * 60 * 1000, /* it may have many files to keep or commit */
    RETRY_MS = 5
};

static int send_request(const char *state, const char *name, const struct session_request *request,
                        struct error *err)
{
    AUTO_FD int connection = session_connect(state, name, err);
    if (connection < 0 || session_request_send(connection, request, err) < 0)
        return -1;
    return fd_take(&connection);
}

static bool is_readable_within(int fd, int timeout_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms)) > 0;
}

static json_t *receive_answer(int connection, int timeout_ms, struct error *err)
{
    struct rpc_inbox inbox = {0};
    AUTO_JSON json_t *answer = NULL;
    bool is_late = false;
    while (!answer && !(is_late = !is_readable_within(connection, timeout_ms)) &&
           rpc_inbox_read(&inbox, connection))
        answer = rpc_inbox_take(&inbox);
    rpc_inbox_clear(&inbox);
    if (json_is_object(answer) && !member_is(answer, "type", "error"))
        return json_incref(answer);
    if (member_is(answer, "type", "error"))
        error_format(err, 0, "%s", member_text(answer, "message"));
    else
        error_format(err, 0,
                     is_late ? "the session does not answer" : "the session ended before it answered");
    return NULL;
}

json_t *session_ask(const char *state, const char *name, const struct session_request *request,
                    struct error *err)
{
    AUTO_FD int connection = send_request(state, name, request, err);
    return connection < 0 ? NULL : receive_answer(connection, ANSWER_TIMEOUT_MS, err);
}

/* Whether RECORD's session is the one that has the name now. */
static bool is_still_live(const char *state, const char *name, const json_t *record)
{
    AUTO_JSON json_t *now = session_read_record(state, name);
    return member_is_true(now, "is_live") && member_is(now, "id", member_text(record, "id"));
}

/* In another PID namespace that shares the state directory, the record's number is a stranger's. */
static bool is_tooljail(pid_t pid)
{
    char path[32], command[32];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    return fd_read_file(AT_FDCWD, path, command, sizeof command) > 0 &&
           strncmp(command, "tooljail", strlen("tooljail")) == 0;
}

/* The lock is checked after the process is pinned, so its number cannot have gone to another. */
static int terminate(const char *state, const char *name, const json_t *record, struct error *err)
{
    pid_t pid = (pid_t)member_count(record, "pid");
    AUTO_FD int process = pid > 0 ? pidfd_open(pid, 0) : -1;
    bool is_ours = process >= 0 && is_tooljail(pid);
    if (!is_still_live(state, name, record))
        return 0;
    if (!is_ours)
        return error_set(err, 0,
                         "the session does not answer, and its process %d is not to be seen from here", pid);
    if ((pidfd_send_signal(process, SIGTERM, NULL, 0) < 0 ||
         pidfd_send_signal(process, SIGCONT, NULL, 0) < 0) &&
        errno != ESRCH)
        return error_set(err, errno, "signal the session's process %d", pid);
    return 0;
}

static int await_end(const char *state, const char *name, const json_t *record, struct error *err)
{
    for (int waited_ms = 0; is_still_live(state, name, record); waited_ms += RETRY_MS) {
        if (waited_ms > STOP_TIMEOUT_MS)
            return error_set(err, 0,
                             "the session has not ended; kill -9 %d ends it, and loses what it would leave",
                             (int)member_count(record, "pid"));
        poll(NULL, 0, RETRY_MS);
    }
    return 0;
}

/* Sets *ANSWER, if one comes. */
static int end_live(json_t **answer, const char *state, const char *name, const json_t *record,
                    struct error *err)
{
    struct session_request request = session_request_of(SESSION_STOP);
    AUTO_FD int connection = send_request(state, name, &request, ERROR_IGNORED);
    /* The signal does no harm to one that is only slow. */
    if (connection >= 0 && !is_readable_within(connection, SIGNAL_AFTER_MS))
        terminate(state, name, record, ERROR_IGNORED);
    if (connection >= 0)
        *answer = receive_answer(connection, STOP_TIMEOUT_MS, ERROR_IGNORED);
    if (!*answer && terminate(state, name, record, err) < 0)
        return -1;
    return await_end(state, name, record, err);
}

json_t *session_ask_to_stop(const char *state, const char *name, struct error *err)
{
    AUTO_JSON json_t *record = session_read_record(state, name), *answer = NULL;
    if (!record) {
        error_format(err, ENOENT, "there is no such session");
        return NULL;
    }
    if (member_is_true(record, "is_live") && end_live(&answer, state, name, record, err) < 0)
        return NULL;
    /* It may have ended by itself, also just now. A newer session of its name is not ours to forget. */
    AUTO_JSON json_t *last = session_read_record(state, name);
    bool is_left = member_is(last, "id", member_text(record, "id"));
    if (is_left)
        session_forget(state, name);
    const json_t *end = answer || !is_left ? answer : last;
    return json_pack("{ss ss ss sO?}", "name", name, "id", member_text(record, "id"), "reason",
                     end ? member_text(end, "reason") : "on a signal", "result",
                     json_object_get(end, "result"));
}
