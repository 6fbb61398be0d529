/* Connects to the service, and starts a private one if need be. */
#include "programs/flow/jails.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/result/result.h"
#include "lib/rpc/private.h"
#include "lib/rpc/socket.h"

/* In the run's directory, where both the orchestrator and the service work. */
#define SOCKET_NAME "/proc/self/cwd/service.socket"

/* The service must expire no key: a run may be resumed after any time. */
static char **finish_command(struct string_list words, const struct jails *jails, struct arena *arena)
{
    struct string_list hidden = {0};
    LIST_ADD(arena, &words, "--keep-for=240000h");
    LIST_ADD(arena, &words, "--keep-size=1024GiB");
    LIST_ADD(arena, &words, "--keep-output=1024GiB");
    place_list_private(&hidden, jails->place, arena);
    for (size_t i = 0; i < hidden.count; i++)
        LIST_ADD(arena, &words, arena_printf(arena, "--hide=%s", hidden.items[i]));
    for (size_t i = 0; i < json_array_size(jails->program_files); i++)
        LIST_ADD(
            arena, &words,
            arena_printf(arena, "--protect=%s", json_string_value(json_array_get(jails->program_files, i))));
    LIST_ADD(arena, &words, NULL);
    return (char **)words.items;
}

/* SIGTERM lets it finish the calls in hand, so that a crash of the orchestrator interrupts none. */
static int start(struct jails *jails, struct event_base *base, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    char runner[PATH_MAX];
    if (helper_find(runner, "tooljail", err) < 0)
        return -1;
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FD int log = open(JAILS_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (null < 0 || log < 0)
        return error_set(err, errno, "open %s/" JAILS_LOG, jails->place->path);
    struct string_list words = {0};
    struct private_plan private = {runner, jails->root, "service", jails->policies, SOCKET_NAME};
    AUTO_FD int listener = private_prepare(&words, &jails->handle, &private, &arena, err);
    if (listener < 0)
        return -1;
    struct keeper_plan plan = {.argv = finish_command(words, jails, &arena),
                               .environment = jails->environment,
                               .directory = ".",
                               .streams = {null, null, log},
                               .listener = listener,
                               .lock = jails->place->presence,
                               .signal = SIGTERM};
    return keeper_start(&jails->keeper, base, &plan, err);
}

/* One that was killed is started again. One that refused would only refuse again. */
static int check_last_end(const struct keeper *keeper, struct error *err)
{
    char log_text[sizeof err->message] = "";
    if (keeper->exec_error)
        return error_set(err, 0, "start tooljail's service: %s", strerror(keeper->exec_error));
    if (!WIFEXITED(keeper->status) || WEXITSTATUS(keeper->status) != STATUS_REFUSED)
        return 0;
    fd_read_file(AT_FDCWD, JAILS_LOG, log_text, sizeof log_text);
    return error_set(err, 0, "the service did not start: %.*s", (int)strcspn(log_text, "\n"), log_text);
}

int jails_connect(struct jails *jails, struct event_base *base, struct error *err)
{
    if (!jails->socket && !jails->keeper.pid &&
        (check_last_end(&jails->keeper, err) < 0 || start(jails, base, err) < 0))
        return -1;
    int fd;
    if (jails->socket)
        fd = rpc_connect(jails->socket, err);
    else
        fd = private_connect(jails->handle, err);
    if (fd < 0 && (err->code == ECONNREFUSED || err->code == ENOENT || err->code == EMFILE))
        err->code = EAGAIN;
    return fd;
}

void jails_close(struct jails *jails)
{
    keeper_stop_now(&jails->keeper);
    fd_close(&jails->handle);
    json_decref(jails->description);
}
