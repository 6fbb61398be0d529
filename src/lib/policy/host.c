/* Host names, in canonical form. */
#include "lib/policy/host.h"

#include <stdio.h>
#include <string.h>

enum {
    NAME_LIMIT = 253,
    LABEL_LIMIT = 63
};

/* Resolvers read "127.1", "2130706433" and "0x7f.1" as addresses, so such a text must not pass as a name. */
static bool is_number(const char *label)
{
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

static const char *check_labels(const char *label)
{
    for (;;) {
        size_t length = strcspn(label, ".");
        if (length == 0)
            return "it has an empty label";
        if (length > LABEL_LIMIT)
            return "a label is longer than 63 characters";
        if (label[length] == '\0')
            return is_number(label) ? "it ends in a number, but is no IPv4 address like 192.0.2.1" : NULL;
        label += length + 1;
    }
}

const char *host_parse(char out[HOST_SIZE], const char *text, size_t length)
{
    out[0] = '\0';
    if (length && text[length - 1] == '.')
        length--;
    if (length == 0)
        return "the host is missing";
    if (length > NAME_LIMIT)
        return "it is longer than 253 characters";
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c >= 0x80)
            return "write an international name in its xn-- form";
        if (c >= 'A' && c <= 'Z')
            c += 'a' - 'A';
        if (c == '\0' || !strchr("abcdefghijklmnopqrstuvwxyz0123456789-_.", c))
            return "a name holds only letters, digits, '-', '_' and '.'";
        out[i] = (char)c;
        out[i + 1] = '\0';
    }
    return check_labels(out);
}

bool host_beneath(const char *name, const char *domain)
{
    size_t length = strlen(name), tail = strlen(domain);
    return length > tail + 1 && name[length - tail - 1] == '.' && strcmp(name + length - tail, domain) == 0;
}

bool host_is_local(const char *name)
{
    return strcmp(name, "localhost") == 0 || host_beneath(name, "localhost");
}

const char *host_with_port(char out[HOST_PORT_SIZE], const char *host, uint16_t port)
{
    snprintf(out, HOST_PORT_SIZE, strchr(host, ':') ? "[%.255s]:%u" : "%.255s:%u", host, port);
    return out;
}
