/* The host that a client's first bytes name. */
#include "sandbox/gateway/sniffed_host.h"

#include <string.h>

#include "lib/base/memory.h"
#include "lib/policy/address.h"
#include "sandbox/gateway/request_syntax.h"

/* Of a TLS ClientHello (RFC 8446, 4.1.2; RFC 6066, 3). */
enum {
    TLS_ALERT_RECORD = 21,
    VERSION_MAJOR = 3,
    CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0
};

enum sniff_result sniffed_host_parse(char host[HOST_SIZE], const char *text, size_t length)
{
    char copy[HOST_SIZE] = "";
    struct address address;
    if (length >= sizeof copy || memchr(text, '\0', length))
        return SNIFFED_MALFORMED;
    if (address_parse(&address, memcpy(copy, text, length))) {
        address_format(host, address);
        return SNIFFED_HOST;
    }
    return host_parse(host, text, length) ? SNIFFED_MALFORMED : SNIFFED_HOST;
}

/* What is left to read. Reading past the end leaves it empty and `cut_short`. */
struct tls_reader {
    const uint8_t *at;
    size_t left;
    bool cut_short;
};

static struct tls_reader take(struct tls_reader *from, size_t length)
{
    if (from->cut_short || length > from->left)
        return *from = (struct tls_reader){.at = from->at, .cut_short = true};
    struct tls_reader part = {.at = from->at, .left = length};
    from->at += length;
    from->left -= length;
    return part;
}

static size_t take_number(struct tls_reader *from, size_t size)
{
    struct tls_reader digits = take(from, size);
    size_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

/* A run of bytes that follows its length. */
static struct tls_reader take_vector(struct tls_reader *from, size_t length_size)
{
    return take(from, take_number(from, length_size));
}

static enum sniff_result read_server_name(char host[HOST_SIZE], struct tls_reader extension)
{
    struct tls_reader list = take_vector(&extension, 2);
    size_t type = take_number(&list, 1);
    struct tls_reader name = take_vector(&list, 2);
    if (name.cut_short || type != NAME_TYPE_HOST || list.left || extension.left)
        return SNIFFED_MALFORMED;
    return sniffed_host_parse(host, (const char *)name.at, name.left);
}

static enum sniff_result read_hello(char host[HOST_SIZE], struct tls_reader hello)
{
    take(&hello, VERSION_AND_RANDOM_SIZE);
    take_vector(&hello, 1); /* session */
    take_vector(&hello, 2); /* cipher suites */
    take_vector(&hello, 1); /* compression methods */
    struct tls_reader extensions = hello.left ? take_vector(&hello, 2) : hello;
    enum sniff_result sniffed = SNIFFED_NONE;
    while (extensions.left) {
        size_t type = take_number(&extensions, 2);
        struct tls_reader extension = take_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME)
            sniffed = sniffed == SNIFFED_NONE ? read_server_name(host, extension) : SNIFFED_MALFORMED;
    }
    return extensions.cut_short || hello.left ? SNIFFED_MALFORMED : sniffed;
}

static enum sniff_result read_tls(char host[HOST_SIZE], const uint8_t *bytes, size_t length)
{
    /* Some servers skip a warning alert ahead of the hello, so that must not pass for another protocol. */
    if (length == 0 || (bytes[0] != TLS_HANDSHAKE_RECORD && bytes[0] != TLS_ALERT_RECORD))
        return SNIFFED_NONE;
    if (length == 1)
        return SNIFFED_UNSURE;
    if (bytes[1] != VERSION_MAJOR)
        return SNIFFED_NONE;

    AUTO_FREE uint8_t *joined = memory_alloc(length);
    size_t joined_length = 0;
    for (struct tls_reader records = {.at = bytes, .left = length};;) {
        size_t record_type = take_number(&records, 1);
        take(&records, 2); /* version */
        struct tls_reader fragment = take_vector(&records, 2);
        if (fragment.cut_short)
            return SNIFFED_INCOMPLETE;
        if (record_type != TLS_HANDSHAKE_RECORD || fragment.left == 0)
            return SNIFFED_MALFORMED;
        memcpy(joined + joined_length, fragment.at, fragment.left);
        joined_length += fragment.left;

        struct tls_reader message = {.at = joined, .left = joined_length};
        if (take_number(&message, 1) != CLIENT_HELLO)
            return SNIFFED_MALFORMED;
        struct tls_reader hello = take_vector(&message, 3);
        if (!hello.cut_short)
            return read_hello(host, hello);
    }
}

/* HOST or [ADDRESS], and perhaps :PORT. */
static enum sniff_result read_authority(char host[HOST_SIZE], struct span text)
{
    bool bracketed = span_take_word(&text, "[");
    struct span name = span_take_until(&text, bracketed ? "]" : ":");
    if (bracketed && !span_take_word(&text, "]"))
        return SNIFFED_MALFORMED;
    if (span_take_word(&text, ":"))
        span_take_while(&text, "0123456789");
    return text.length ? SNIFFED_MALFORMED : sniffed_host_parse(host, name.at, name.length);
}

/* A target that is a whole URL, or CONNECT's HOST:PORT, beats the Host header at the server. */
static enum sniff_result read_target(char host[HOST_SIZE], struct span target)
{
    if (span_starts_in(target, "/") || span_is(target, "*"))
        return SNIFFED_NONE;
    struct span url = target;
    span_take_token(&url);
    return read_authority(host, span_take_word(&url, "://") ? span_take_until(&url, "/?") : target);
}

/* SNIFFED is the result for the request line. Returns the result with the header lines in TEXT. */
static enum sniff_result read_headers(char host[HOST_SIZE], enum sniff_result sniffed, struct span text)
{
    bool seen = false;
    for (struct span line, name, value; span_take_line(&line, &text);) {
        if (line.length == 0)
            return sniffed;
        if (!request_line_split_header(&name, &value, line))
            return SNIFFED_MALFORMED;
        if (!span_is(name, "host"))
            continue;
        char named[HOST_SIZE];
        if (seen || read_authority(named, value) != SNIFFED_HOST ||
            (sniffed == SNIFFED_HOST && strcmp(named, host) != 0))
            return SNIFFED_MALFORMED;
        memcpy(host, named, strlen(named) + 1);
        sniffed = SNIFFED_HOST;
        seen = true;
    }
    return SNIFFED_INCOMPLETE;
}

enum sniff_result sniffed_host_read_http(char host[HOST_SIZE], const char *bytes, size_t length)
{
    static const enum sniff_result results[] = {[REQUEST_LINE_UNSURE] = SNIFFED_UNSURE,
                                                [REQUEST_LINE_INCOMPLETE] = SNIFFED_INCOMPLETE,
                                                [REQUEST_LINE_NONE] = SNIFFED_NONE,
                                                [REQUEST_LINE_MALFORMED] = SNIFFED_MALFORMED};
    struct span text = {bytes, length};
    struct request_line line;
    enum request_line_state state = request_line_take(&line, &text);
    if (state != REQUEST_LINE_WHOLE)
        return results[state];
    enum sniff_result sniffed = read_target(host, line.target);
    if (sniffed == SNIFFED_MALFORMED || line.version.length == 0)
        return sniffed;
    return read_headers(host, sniffed, text);
}

enum sniff_result sniffed_host_read(char host[HOST_SIZE], const uint8_t *bytes, size_t length)
{
    enum sniff_result sniffed = read_tls(host, bytes, length);
    if (sniffed == SNIFFED_NONE)
        sniffed = sniffed_host_read_http(host, (const char *)bytes, length);
    bool open = sniffed == SNIFFED_UNSURE || sniffed == SNIFFED_INCOMPLETE;
    return open && length >= SNIFF_LIMIT ? SNIFFED_MALFORMED : sniffed;
}
