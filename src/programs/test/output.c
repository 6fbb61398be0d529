/* Searches a stream of the case's command. */
#include "programs/test/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"

static bool read_some(struct output *output)
{
    ssize_t count = read(output->watch.fd, output->bytes + output->kept, OUTPUT_READ);
    if (count <= 0)
        return false;
    size_t length = output->kept + (size_t)count,
           from = output->kept > TOKEN_SIZE ? output->kept - TOKEN_SIZE : 0;
    leaks_search_except(output->leaks, output->skipped, output->bytes + from, length - from, output->place);
    output->total += (size_t)count;
    output->kept = length < OUTPUT_KEPT ? length : OUTPUT_KEPT;
    memmove(output->bytes, output->bytes + length - output->kept, output->kept);
    return true;
}

static void on_readable(void *output)
{
    read_some(output);
}

/* This process keeps the writing end too, so the pipe never reports EOF, which would spin the loop. */
int output_open(struct output *output, struct loop *loop, struct error *err)
{
    int reader;
    if (fd_pipe(&reader, &output->writer) < 0 || fcntl(reader, F_SETFL, O_NONBLOCK) < 0)
        return error_set(err, errno, "make a pipe for %s", output->place);
    output->watch = (struct watch){.fd = reader, .events = POLLIN, .ready = on_readable, .owner = output};
    loop_add(loop, &output->watch);
    return 0;
}

void output_finish(struct output *output)
{
    while (read_some(output))
        continue;
}
