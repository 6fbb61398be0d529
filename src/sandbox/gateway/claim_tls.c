/* The server name in a TLS ClientHello (RFC 8446, 4.1.2; RFC 6066, 3), however it is cut into records. */
#include "sandbox/gateway/claim.h"

#include <string.h>

#include "lib/base/memory.h"

enum {
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    VERSION_MAJOR = 3,
    CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0
};

/* What is left to read. Reading past the end leaves it empty and `cut_short`. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool cut_short;
};

static struct reader take(struct reader *from, size_t length)
{
    if (from->cut_short || length > from->left)
        return *from = (struct reader){.at = from->at, .cut_short = true};
    struct reader part = {.at = from->at, .left = length};
    from->at += length;
    from->left -= length;
    return part;
}

static size_t take_number(struct reader *from, size_t size)
{
    struct reader digits = take(from, size);
    size_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

/* A run of bytes that follows its length. */
static struct reader take_vector(struct reader *from, size_t length_size)
{
    return take(from, take_number(from, length_size));
}

static enum claim read_server_name(char host[HOST_SIZE], struct reader extension)
{
    struct reader list = take_vector(&extension, 2);
    size_t type = take_number(&list, 1);
    struct reader name = take_vector(&list, 2);
    if (name.cut_short || type != NAME_TYPE_HOST || list.left || extension.left)
        return CLAIM_MALFORMED;
    return claim_host(host, (const char *)name.at, name.left);
}

static enum claim read_hello(char host[HOST_SIZE], struct reader hello)
{
    take(&hello, VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1); /* session */
    take_vector(&hello, 2); /* cipher suites */
    take_vector(&hello, 1); /* compression methods */
    struct reader extensions = hello.left ? take_vector(&hello, 2) : hello;
    enum claim claim = CLAIM_NONE;
    while (extensions.left) {
        size_t type = take_number(&extensions, 2);
        struct reader extension = take_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME)
            claim = claim == CLAIM_NONE ? read_server_name(host, extension) : CLAIM_MALFORMED;
    }
    return extensions.cut_short || hello.left ? CLAIM_MALFORMED : claim;
}

enum claim claim_read_tls(char host[HOST_SIZE], const uint8_t *bytes, size_t length)
{
    /* Some servers skip a warning alert ahead of the hello, so that must not pass for another protocol. */
    if (length == 0 || (bytes[0] != RECORD_HANDSHAKE && bytes[0] != RECORD_ALERT))
        return CLAIM_NONE;
    if (length == 1)
        return CLAIM_UNSURE;
    if (bytes[1] != VERSION_MAJOR)
        return CLAIM_NONE;

    AUTO_FREE uint8_t *joined = memory_alloc(length);
    size_t joined_length = 0;
    for (struct reader records = {.at = bytes, .left = length};;) {
        size_t record_type = take_number(&records, 1);
        take(&records, 2); /* version */
        struct reader fragment = take_vector(&records, 2);
        if (fragment.cut_short)
            return CLAIM_INCOMPLETE;
        if (record_type != RECORD_HANDSHAKE || fragment.left == 0)
            return CLAIM_MALFORMED;
        memcpy(joined + joined_length, fragment.at, fragment.left);
        joined_length += fragment.left;

        struct reader message = {.at = joined, .left = joined_length};
        if (take_number(&message, 1) != CLIENT_HELLO)
            return CLAIM_MALFORMED;
        struct reader hello = take_vector(&message, 3);
        if (!hello.cut_short)
            return read_hello(host, hello);
    }
}
