/* The host that a TLS ClientHello or an HTTP request claims, whole, in pieces and damaged. */
#include "unit.h"

#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/memory.h"
#include "sandbox/gateway/sniffed_host.h"

/* On an exact copy, so that AddressSanitizer sees a read past the end. */
static enum sniff_result read_copy(char host[HOST_SIZE], const char *bytes, size_t length)
{
    AUTO_FREE uint8_t *copy = memory_alloc(length);
    return sniffed_host_read(host, memcpy(copy, bytes, length), length);
}

/* However the bytes are cut, no verdict comes early, and nothing is forwarded once the protocol is known. */
static void assert_claims(const char *bytes, size_t length, const char *expected)
{
    char host[HOST_SIZE];
    enum sniff_result before = SNIFFED_UNSURE;
    for (size_t part = 0; part < length; part++) {
        enum sniff_result sniffed = read_copy(host, bytes, part);
        assert_true(sniffed == SNIFFED_INCOMPLETE || sniffed == before);
        before = sniffed;
    }
    assert_int_equal(before, SNIFFED_INCOMPLETE);
    assert_int_equal(read_copy(host, bytes, length), expected ? SNIFFED_HOST : SNIFFED_NONE);
    if (expected)
        assert_string_equal(host, expected);
}

static void add_number(struct buffer *out, size_t number, int size)
{
    while (size--)
        buffer_add(out, &(uint8_t){(uint8_t)(number >> (8 * size))}, 1);
}

static void add_server_name(struct buffer *extensions, const char *name, size_t length)
{
    add_number(extensions, 0, 2);
    add_number(extensions, length + 5, 2);
    add_number(extensions, length + 3, 2);
    add_number(extensions, 0, 1);
    add_number(extensions, length, 2);
    buffer_add(extensions, name, length);
}

/* A ClientHello with a padding extension and then EXTENSIONS, in records of at most RECORD_SIZE bytes. */
static struct buffer hello_of(const struct buffer *extensions, size_t record_size)
{
    static const char start[] = "\3\3"
                                "0123456789abcdef0123456789abcdef"
                                "\1s"
                                "\0\2\x13\1"
                                "\1\0";
    static const char padding[] = "\0\x15\0\3\0\0\0";
    AUTO_BUFFER struct buffer message = {0};
    size_t extensions_length = sizeof padding - 1 + extensions->length;
    add_number(&message, 1, 1);
    add_number(&message, sizeof start - 1 + 2 + extensions_length, 3);
    buffer_add(&message, start, sizeof start - 1);
    add_number(&message, extensions_length, 2);
    buffer_add(&message, padding, sizeof padding - 1);
    buffer_add(&message, buffer_text(extensions), extensions->length);

    struct buffer records = {0};
    for (size_t at = 0; at < message.length; at += record_size) {
        size_t size = message.length - at < record_size ? message.length - at : record_size;
        buffer_add_text(&records, "\x16\3\1");
        add_number(&records, size, 2);
        buffer_add(&records, message.data + at, size);
    }
    return records;
}

TEST(a_server_name_is_found_in_records_of_any_size)
{
    AUTO_BUFFER struct buffer extensions = {0};
    add_server_name(&extensions, "A.Test.", 7);
    for (size_t record_size = 1; record_size < 100; record_size++) {
        AUTO_BUFFER struct buffer hello = hello_of(&extensions, record_size);
        assert_claims(hello.data, hello.length, "a.test");
    }
}

TEST(a_hello_may_name_no_server)
{
    AUTO_BUFFER struct buffer hello = hello_of(&(struct buffer){0}, 1000);
    assert_claims(hello.data, hello.length, NULL);
}

static void assert_malformed_hello(const struct buffer *extensions)
{
    char host[HOST_SIZE];
    AUTO_BUFFER struct buffer hello = hello_of(extensions, 1000);
    assert_int_equal(read_copy(host, hello.data, hello.length), SNIFFED_MALFORMED);
}

TEST(a_hello_that_servers_could_read_differently_is_malformed)
{
    AUTO_BUFFER struct buffer twice = {0}, with_nul = {0}, overrun = {0}, two_in_one = {0};
    add_server_name(&twice, "a.test", 6);
    add_server_name(&twice, "b.test", 6);
    assert_malformed_hello(&twice);
    add_server_name(&with_nul, "a.test\0.b.test", 14);
    assert_malformed_hello(&with_nul);
    add_server_name(&overrun, "a.test", 6);
    overrun.length--;
    assert_malformed_hello(&overrun);
    buffer_add(&two_in_one, "\0\0\0\12\0\10\0\0\1x\0\0\1y", 14);
    assert_malformed_hello(&two_in_one);

    char host[HOST_SIZE];
    assert_int_equal(read_copy(host, "\x15\3\1\0\2\1\x5a", 7), SNIFFED_MALFORMED);
    assert_int_equal(read_copy(host, "\x16\3\1\0\0", 5), SNIFFED_MALFORMED);
    assert_int_equal(read_copy(host, "\x16\3\1\0\1\2", 6), SNIFFED_MALFORMED);
}

TEST(no_damaged_byte_outside_the_name_yields_another_name)
{
    AUTO_BUFFER struct buffer extensions = {0};
    add_server_name(&extensions, "a.test", 6);
    AUTO_BUFFER struct buffer hello = hello_of(&extensions, 1000);
    for (size_t at = 0; at + 6 < hello.length; at++) {
        char host[HOST_SIZE], kept = hello.data[at];
        for (int value = 0; value < 256; value++) {
            hello.data[at] = (char)value;
            if (read_copy(host, hello.data, hello.length) == SNIFFED_HOST)
                assert_string_equal(host, "a.test");
        }
        hello.data[at] = kept;
    }
}

TEST(a_request_claims_its_host_header_or_its_target)
{
    static const char *const cases[][2] = {
        {"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test"},
        {"GET /?u=http://b.test/ HTTP/1.1\r\nX-Host: b.test\r\nHosts: b.test\r\nhOsT:\tA.test.:80 \r\n\r\n",
         "a.test"},
        {"\r\n\n get  /a b\thttp/1.1 \nHost:a.test\n\n", "a.test"},
        {"OPTIONS * HTTP/1.1\r\nHost: [2001:DB8::1]:8080\r\n\r\n", "2001:db8::1"},
        {"GET / HTTP/1.1\r\nHost: 192.0.2.1\r\n\r\n", "192.0.2.1"},
        {"GET http://b.test:80/x HTTP/1.0\r\n\r\n", "b.test"},
        {"GET http://b.test?x HTTP/1.1\r\nHost: b.test\r\n\r\n", "b.test"},
        {"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx / HTTP/1.1\r\nHost: b.test\r\n\r\n", "b.test"},
        {"CONNECT b.test:443 HTTP/1.1\r\n\r\n", "b.test"},
        {"GET / HTTP/1.0\r\n\r\n", NULL},
        {"PRI * HTTP/2.0\r\n\r\n", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_claims(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

TEST(a_request_that_servers_could_read_differently_is_malformed)
{
    static const char *const cases[] = {
        "GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test\r\n\r\n",
        "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost : b.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.test\r\n .b.test\r\n\r\n",
        "GET / HTTP/1.1\r\nX: y\rHost: b.test\r\n\r\n",
        "GET / HTTP/1.1\rHost: b.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.test, b.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.test:80@b.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: [::1\r\n\r\n",
    };
    char host[HOST_SIZE];
    for (size_t i = 0; i < COUNT(cases); i++)
        if (read_copy(host, cases[i], strlen(cases[i])) != SNIFFED_MALFORMED)
            fail_msg("case %zu", i);
}

TEST(other_protocols_claim_nothing)
{
    static const char *const cases[] = {
        "SSH-2.0-OpenSSH_9.2\r\n",   "EHLO b.test\r\n", "*1\r\n$4\r\nPING\r\n", "{\"a\"", "\x16\x04",
        "info GET /x HTTP/1.1 200\n"};
    char host[HOST_SIZE];
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(read_copy(host, cases[i], strlen(cases[i])), SNIFFED_NONE);
    assert_int_equal(read_copy(host, "PING", 4), SNIFFED_UNSURE);
}

TEST(padding_cannot_outlast_the_check)
{
    static const char *const starts[] = {"GET /", "GET / HTTP/1.1\r\nX: "};
    for (size_t i = 0; i < COUNT(starts); i++) {
        char host[HOST_SIZE];
        AUTO_BUFFER struct buffer request = {0};
        buffer_printf(&request, "%-*s", SNIFF_LIMIT, starts[i]);
        assert_int_not_equal(read_copy(host, request.data, SNIFF_LIMIT - 1), SNIFFED_MALFORMED);
        assert_int_equal(read_copy(host, request.data, SNIFF_LIMIT), SNIFFED_MALFORMED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_name_is_found_in_records_of_any_size),
        cmocka_unit_test(a_hello_may_name_no_server),
        cmocka_unit_test(a_hello_that_servers_could_read_differently_is_malformed),
        cmocka_unit_test(no_damaged_byte_outside_the_name_yields_another_name),
        cmocka_unit_test(a_request_claims_its_host_header_or_its_target),
        cmocka_unit_test(a_request_that_servers_could_read_differently_is_malformed),
        cmocka_unit_test(other_protocols_claim_nothing),
        cmocka_unit_test(padding_cannot_outlast_the_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
