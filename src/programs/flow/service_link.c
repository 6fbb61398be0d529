/* Connects to the service, and starts a private one if need be. */
#include "programs/flow/service_link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/result/status.h"
#include "lib/rpc/private_service.h"
#include "lib/rpc/socket.h"

/* In the run's directory, where both the orchestrator and the service work. */
#define SOCKET_NAME "/proc/self/cwd/service.socket"

/* The service must expire no key: a run may be resumed after any time. */
static char **finish_command(struct string_list words, const struct service_link *service,
                             struct arena *arena)
{
    struct string_list hidden = {0};
    LIST_ADD(arena, &words, "--keep-for=240000h");
    LIST_ADD(arena, &words, "--keep-size=1024GiB");
    LIST_ADD(arena, &words, "--keep-output=1024GiB");
    run_dir_list_private(&hidden, service->run_dir, arena);
    for (size_t i = 0; i < hidden.count; i++)
        LIST_ADD(arena, &words, arena_printf(arena, "--hide=%s", hidden.items[i]));
    for (size_t i = 0; i < json_array_size(service->program_files); i++)
        LIST_ADD(arena, &words,
                 arena_printf(arena, "--protect=%s",
                              json_string_value(json_array_get(service->program_files, i))));
    LIST_ADD(arena, &words, NULL);
    return (char **)words.items;
}

/* SIGTERM lets it finish the calls in hand, so that a crash of the orchestrator interrupts none. */
static int start(struct service_link *service, struct event_base *base, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    char runner[PATH_MAX];
    if (helper_find(runner, "tooljail", err) < 0)
        return -1;
    AUTO_FD int log = open(SERVICE_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log < 0)
        return error_set(err, errno, "open %s/" SERVICE_LOG, service->run_dir->path);
    struct string_list words = {0};
    struct private_service_plan private = {runner, service->root, "service", service->policies, SOCKET_NAME};
    AUTO_FD int listener = private_service_prepare(&words, &service->handle, &private, &arena, err);
    if (listener < 0)
        return -1;
    struct subreaper_plan plan = {.argv = finish_command(words, service, &arena),
                                  .environment = service->environment,
                                  .directory = ".",
                                  .streams = {-1, -1, log},
                                  .listener = listener,
                                  .lock = service->run_dir->process_lock,
                                  .signal = SIGTERM};
    return subreaper_start(&service->subreaper, base, &plan, err);
}

/* One that was killed is started again. One that refused would only refuse again. */
static int check_last_end(const struct subreaper *subreaper, struct error *err)
{
    char log_text[sizeof err->message] = "";
    if (subreaper->exec_error)
        return error_set(err, 0, "start tooljail's service: %s", strerror(subreaper->exec_error));
    if (!WIFEXITED(subreaper->status) || WEXITSTATUS(subreaper->status) != STATUS_REFUSED)
        return 0;
    fd_read_file(AT_FDCWD, SERVICE_LOG, log_text, sizeof log_text);
    return error_set(err, 0, "the service did not start: %.*s", (int)strcspn(log_text, "\n"), log_text);
}

int service_link_connect(struct service_link *service, struct event_base *base, struct error *err)
{
    if (!service->socket && !service->subreaper.pid &&
        (check_last_end(&service->subreaper, err) < 0 || start(service, base, err) < 0))
        return -1;
    int fd;
    if (service->socket)
        fd = rpc_connect(service->socket, err);
    else
        fd = private_service_connect(service->handle, err);
    if (fd < 0 && (err->code == ECONNREFUSED || err->code == ENOENT || err->code == EMFILE))
        err->code = EAGAIN;
    return fd;
}

void service_link_close(struct service_link *service)
{
    subreaper_stop_now(&service->subreaper);
    fd_close(&service->handle);
    json_decref(service->description);
}
