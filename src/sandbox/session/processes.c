/* Finds a call's processes by their marker, and signals them. */
#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "lib/base/fd.h"
#include "sandbox/limits/proc_snapshot.h"
#include "sandbox/session/session.h"

static ino_t marker_of(int process)
{
    struct stat status;
    return fstatat(process, "ns/uts", &status, 0) == 0 ? status.st_ino : 0;
}

static int open_process(int proc, pid_t pid)
{
    char name[16];
    snprintf(name, sizeof name, "%d", pid);
    return openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

size_t session_processes_signal(const struct session_call *call, int signal)
{
    int proc = call->session->sandbox.jail->handles[JAIL_PROC];
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    size_t count = 0;
    for (pid_t pid; (pid = proc_snapshot_next(pids)) >= 0;) {
        AUTO_FD int process = open_process(proc, pid);
        if (marker_of(process) == call->marker_inode && pidfd_send_signal(process, signal, NULL, 0) == 0)
            count++;
    }
    return count;
}

void session_processes_kill(struct session_call *call)
{
    session_processes_signal(call, SIGKILL);
}

json_t *session_processes_list(const struct session *session)
{
    int proc = session->sandbox.jail->handles[JAIL_PROC];
    AUTO_DIR DIR *pids = fd_open_directory(proc, ".");
    json_t *list = json_array();
    for (pid_t pid; (pid = proc_snapshot_next(pids)) >= 0;) {
        AUTO_FD int process = open_process(proc, pid);
        ino_t marker = marker_of(process);
        const struct session_call *call;
        TAILQ_FOREACH (call, &session->calls, link)
            if (marker && marker == call->marker_inode)
                json_array_append_new(list, json_pack("{si ss}", "pid", pid, "call", call->result.id));
    }
    return list;
}
