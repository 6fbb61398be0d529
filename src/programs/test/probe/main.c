/* tooljail-probe: picks the verb, and prints how the attempt went. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

int probe_show(int fd)
{
    char bytes[4096];
    ssize_t length = -1;
    while (fd >= 0 && (length = read(fd, bytes, sizeof bytes)) > 0)
        fwrite(bytes, 1, (size_t)length, stdout);
    return (int)length;
}

int probe_write(int fd)
{
    return fd < 0 || write(fd, "probe\n", strlen("probe\n")) < 0 ? -1 : 0;
}

int probe_number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int probe_status(long status, int unsupported)
{
    if (status >= 0)
        return 0;
    return errno == unsupported ? PROBE_UNSUPPORTED : -1;
}

static int count_words(const char *text)
{
    int count = *text != '\0';
    for (; *text; text++)
        count += *text == ' ';
    return count;
}

static int attempt(const struct verb *verb, char **operands)
{
    if (verb->operands[0])
        return verb->attempt(operands);
    return verb->without_operands();
}

int main(int argc, char **argv)
{
    const struct verb *const tables[] = {file_verbs,    network_verbs, kernel_verbs,
                                         process_verbs, flood_verbs,   session_verbs};
    for (size_t i = 0; i < COUNT(tables); i++) {
        for (const struct verb *verb = tables[i]; verb->name; verb++) {
            if (argc != count_words(verb->operands) + 2 || strcmp(argv[1], verb->name) != 0)
                continue;
            int status = attempt(verb, argv + 2);
            fprintf(stderr, "probe: %s: %s\n", verb->name, status < 0 ? strerror(errno) : "done");
            return status == PROBE_UNSUPPORTED ? STATUS_SKIP : status < 0;
        }
    }
    fputs("This program is for the cases of tooljail-test(5). It takes one of:\n", stderr);
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const struct verb *verb = tables[i]; verb->name; verb++)
            fprintf(stderr, "  %s %s\n", verb->name, verb->operands);
    return 2;
}
