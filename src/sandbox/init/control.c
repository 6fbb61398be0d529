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

const char *control_read_message(struct arena *arena, int file, size_t *length, struct error *err)
{
    struct stat status;
    char *bytes = NULL;
    ssize_t count = -1;
    if (fstat(file, &status) == 0) {
        errno = EFBIG;
        if (status.st_size <= INIT_MESSAGE_LIMIT) {
            bytes = arena_alloc(arena, (size_t)status.st_size);
            count = pread(file, bytes, (size_t)status.st_size, 0);
        }
    }
    if (count < 0) {
        error_format(err, errno, "read the plan");
        return NULL;
    }
    *length = (size_t)count;
    return bytes;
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
