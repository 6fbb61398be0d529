/* Init's end of the control socket. */
#include "sandbox/init/control.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"

_Static_assert((int)JAIL_HANDLES <= FD_PASS_MAX, "one report can carry every handle");

bool control_receive(struct jail_request *request, int fds[CONTROL_REQUEST_FDS])
{
    return fd_receive(INIT_CONTROL_FD, request, sizeof *request, fds, CONTROL_REQUEST_FDS) == sizeof *request;
}

int control_read_message(char **out, size_t *length, struct arena *arena, int file, struct error *err)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return error_set(err, errno, "read the plan");
    if (status.st_size > INIT_MESSAGE_LIMIT)
        return error_set(err, EFBIG, "read the plan");
    *out = arena_alloc(arena, (size_t)status.st_size);
    ssize_t count = pread(file, *out, (size_t)status.st_size, 0);
    *length = (size_t)count;
    return count < 0 ? error_set(err, errno, "read the plan") : 0;
}

void control_report(struct jail_report report, const int *handles)
{
    int attached[JAIL_HANDLES];
    size_t count = 0;
    for (size_t i = 0; handles && i < JAIL_HANDLES; i++) {
        if (handles[i] >= 0) {
            report.handles |= 1U << i;
            attached[count++] = handles[i];
        }
    }
    if (fd_send(INIT_CONTROL_FD, &report, sizeof report, attached, count) < 0)
        _exit(1);
}
