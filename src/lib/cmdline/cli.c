/* What the commands share. */
#include "lib/cmdline/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/result/status.h"

void cli_add_line(struct buffer *out, const char *message)
{
    buffer_add_text(out, "tooljail: ");
    text_add_printable(out, message);
    buffer_add_text(out, "\n");
}

void cli_print(const char *format, ...)
{
    char message[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer line = {0};
    cli_add_line(&line, message);
    fd_write_all(STDERR_FILENO, line.data, line.length);
}

int cli_fail(const struct error *err)
{
    cli_print("%s", err->message);
    return STATUS_REFUSED;
}

int cli_write(const struct buffer *out, struct error *err)
{
    if (fd_write_all(STDOUT_FILENO, out->data, out->length) < 0)
        return error_set(err, errno, "write the output");
    return 0;
}

bool cli_init_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* The next file opened would get a closed stream's descriptor, and with it the tool's output. */
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}
