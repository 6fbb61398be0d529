/*
 * tooljail-init: a jail's PID 1. It builds the jail (setup.c) and then serves its supervisor: it starts a
 * command (command.c), reaps, relays signals and repairs masks. When it exits, the kernel kills every other
 * process in the jail.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/control.h"
#include "sandbox/init/copy_up.h"
#include "sandbox/init/init.h"
#include "sandbox/init/mask.h"
#include "sandbox/init/network.h"
#include "sandbox/init/protocol_id.h"
#include "sandbox/init/review_mounts.h"
#include "sandbox/init/update.h"

/* How often to check for a masked file that the host has removed: its return makes no event. */
enum {
    ABSENT_MASK_MS = 10
};

/* Init kills and reaps the others itself, because the kernel would discard their resource usage. */
static _Noreturn void finish(void)
{
    struct jail_report report = {.type = INIT_DONE};
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
    getrusage(RUSAGE_CHILDREN, &report.usage);
    close_range(0, 2, 0);
    control_report(report, NULL);
    _exit(0);
}

/* Returns 1 if the masks are to be repaired. */
static int dispatch(struct init *init, struct jail_request request, const int *fds, struct error *err)
{
    switch (request.type) {
    case JAIL_EXEC:
        if (init->spec.is_session)
            return error_set(err, 0, "init: a session's commands go to its launcher");
        return command_start(init, fds, err);
    case JAIL_SIGNAL_TOOL:
        if (init->command.tool)
            kill(-init->command.tool, request.value);
        return 0;
    case JAIL_SIGNAL_ALL:
        kill(-1, request.value);
        return 0;
    case JAIL_REPAIR:
        return 1;
    case JAIL_MASK:
        return mask_late(&init->root, fds[0], request.value, err);
    case JAIL_FORGET: /* All of the jail's own directories, and then the tripwire's, which they hold in use.
                       */
        update_forget_names(init, "/");
        update_forget_names(init, "/" INIT_PRIVATE_PATH "/" PRIVATE_DIRECTORY);
        return 0;
    case JAIL_PING:
        fd_send(fds[0], "", 1, NULL, 0);
        return 0;
    case JAIL_UPDATE:
        return update_masks(init, fds, err) < 0 ? -1 : 1;
    case JAIL_OPEN_SKELETON:
        update_open_skeleton(init, request.value, fds);
        return 0;
    case JAIL_REFRESH:
        update_refresh(init);
        fd_send(fds[0], "", 1, NULL, 0);
        return 0;
    case JAIL_IDLE:
        init->is_idle = request.value;
        return 0;
    case JAIL_FINISH:
        finish();
    default:
        return error_set(err, 0, "init: unexpected request %u", request.type);
    }
}

static int serve_control(struct init *init, struct error *err)
{
    struct jail_request request;
    int fds[CONTROL_REQUEST_FDS];
    if (!control_receive(&request, fds))
        finish();
    int status = dispatch(init, request, fds, err);
    for (size_t i = 0; i < COUNT(fds); i++)
        fd_close(&fds[i]);
    return status;
}

/* Returns only on failure. */
static int serve(struct init *init, struct error *err)
{
    enum {
        CONTROL,
        CHILDREN,
        MOUNTS,
        OVERLAY,
        PUBLISH,
        PAIRS,
        REVIEW
    };
    for (int absent = 0;;) {
        struct pollfd fds[] = {
            [CONTROL] = {INIT_CONTROL_FD, POLLIN, 0},       [CHILDREN] = {init->command.children, POLLIN, 0},
            [MOUNTS] = {init->mount_table, POLLPRI, 0},     [PUBLISH] = {init->publish_service, POLLIN, 0},
            [OVERLAY] = {init->overlay_service, POLLIN, 0}, [PAIRS] = {init->pair_service, POLLIN, 0},
            [REVIEW] = {init->review_service, POLLIN, 0},
        };
        if (init->is_idle)
            fds[MOUNTS].fd = -1;
        if (poll(fds, COUNT(fds), absent && !init->is_idle ? ABSENT_MASK_MS : -1) < 0 && errno != EINTR)
            return error_set(err, errno, "init: poll");
        int repair = 0;
        if (fds[CONTROL].revents && (repair = serve_control(init, err)) < 0)
            return -1;
        if ((repair || fds[MOUNTS].revents || absent) && !init->is_idle &&
            (absent = mask_repair(&init->root, &init->spec, err)) < 0)
            return -1;
        if (fds[CHILDREN].revents)
            command_reap(&init->command);
        if (fds[OVERLAY].revents && copy_up_serve(init->overlay_service, init->root.tree, &init->spec) < 0)
            fd_close(&init->overlay_service);
        if (fds[PUBLISH].revents && network_serve_line(&init->spec.network, init->publish_service) < 0)
            fd_close(&init->publish_service);
        if (fds[PAIRS].revents && network_serve(init->pair_service) < 0)
            fd_close(&init->pair_service);
        if (fds[REVIEW].revents && review_mounts_serve(init->review_service, &init->root, &init->spec) < 0)
            fd_close(&init->review_service);
    }
}

/* It ends with _exit, since exit handlers, such as a sanitizer's leak check, need calls that a jail lacks. */
int main(int argc, char **argv)
{
    /* Outside a PID namespace of its own, kill(-1) would reach every process of the user's. */
    if (getpid() != 1) {
        fputs(INIT_PROGRAM " is for tooljail to start, as a jail's PID 1\n", stderr);
        _exit(1);
    }
    if (argc != 2 || strcmp(argv[1], INIT_PROTOCOL_ID) != 0) {
        fd_send(INIT_CONTROL_FD, "", 1, NULL, 0);
        _exit(1);
    }
    struct init init = {.ruleset = -1,
                        .publish_service = -1,
                        .pair_service = -1,
                        .overlay_service = -1,
                        .review_service = -1,
                        .command = {.terminal = -1, .children = -1}};
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        init.handles[i] = -1;
    struct jail_report failure = {.type = INIT_FAILED};
    if (setup_jail(&init, &failure.error) == 0)
        serve(&init, &failure.error);
    kill(-1, SIGKILL);
    control_report(failure, NULL);
    _exit(1);
}
