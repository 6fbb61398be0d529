/* The private service: its directory, its socket, its start and its end. */
#include "programs/mcp/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/result/status.h"
#include "lib/rpc/private_service.h"
#include "lib/rpc/socket.h"
#include "sandbox/plan/host.h"

/* Both processes work in the slot, whose own path may be too long for a socket's address. */
#define SOCKET_PATH "/proc/self/cwd/socket"

/* Moves into the first of STATE/mcp/0, 1, ... that no other server has. No jail can see any of them. */
static int claim_slot(struct mcp_backend *backend, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    for (unsigned number = 0; backend->slot < 0; number++) {
        const char *path = arena_printf(&arena, "%s/mcp/%u", backend->state, number);
        if (host_make_directories(arena_printf(&arena, "%s/policies", path), err) < 0)
            return -1;
        AUTO_FD int slot = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (slot >= 0 && flock(slot, LOCK_EX | LOCK_NB) == 0 && fchdir(slot) == 0)
            backend->slot = fd_take(&slot);
        else if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", path);
    }
    return 0;
}

static int write_policy(const struct mcp_backend *backend, struct error *err)
{
    AUTO_JSON json_t *policy = json_pack("{sO}", "extends", backend->extends);
    AUTO_FD int fd = open("policies/" BACKEND_POLICY ".json", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || text_write_json_line(fd, policy) < 0)
        return error_set(err, errno, "write the policy in %s", backend->state);
    return 0;
}

/* In the child. It keeps stderr, to say why it fails, but stdin and stdout belong to the MCP client. */
static void exec_service(char *const *command, int listener)
{
    struct process_fds fds = {4, {-1, -1, STDERR_FILENO, [PRIVATE_LISTENER_FD] = listener}};
    if (setsid() >= 0 && process_reset_signals() == 0 && process_set_fds(&fds) == 0 &&
        private_service_set_listen_env())
        execv(command[0], command);
    _exit(STATUS_REFUSED);
}

static int start(struct mcp_backend *backend, struct error *err)
{
    if (claim_slot(backend, err) < 0 || write_policy(backend, err) < 0)
        return -1;
    AUTO_ARENA struct arena arena = {0};
    struct string_list command = {0};
    struct private_service_plan plan = {backend->runner, backend->workdir, ".", "policies", SOCKET_PATH};
    AUTO_FD int listener = private_service_prepare(&command, &backend->handle, &plan, &arena, err);
    if (listener < 0)
        return -1;
    LIST_ADD(&arena, &command, NULL);
    pid_t child = process_fork();
    if (child == 0)
        exec_service((char *const *)command.items, listener);
    if (child < 0)
        return error_set(err, errno, "fork");
    backend->pid = child;
    return 0;
}

int backend_connect(struct mcp_backend *backend, struct error *err)
{
    if (backend->flow)
        return rpc_connect(backend->flow, err);
    if (backend->pid && waitpid(backend->pid, NULL, WNOHANG) != 0)
        backend->pid = 0;
    if (!backend->pid && start(backend, err) < 0)
        return error_context(err, "start tooljail's service");
    return private_service_connect(backend->handle, err);
}

void backend_stop(struct mcp_backend *backend)
{
    if (backend->pid && kill(backend->pid, SIGTERM) == 0)
        process_wait(backend->pid);
    fd_close(&backend->handle);
    fd_close(&backend->slot);
    json_decref(backend->extends);
}
