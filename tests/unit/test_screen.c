/* Every request of a connection is found, however the stream is cut. */
#include "unit.h"

#include "lib/base/buffer.h"
#include "screen_fixture.h"

#define GET "GET / HTTP/1.1\r\nHost: a.test\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define UPGRADE GET "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
#define OTHER "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n" /* 32 bytes */
#define HTTP2 "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

static const size_t steps[] = {1, 2, 7, SNIFF_LIMIT};

static void assert_passes(const char *text)
{
    for (size_t i = 0; i < COUNT(steps); i++) {
        struct filtered filtered = pass_through_filter(text, strlen(text), steps[i]);
        if (filtered.refusals || filtered.sent != strlen(text))
            fail_msg("refused, %zu at a time: %s", steps[i], text);
    }
}

/* Of BAD, which follows GOOD, the server gets no whole line. */
static void assert_stops(const char *good, const char *bad)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s", good, bad);
    for (size_t i = 0; i < COUNT(steps); i++) {
        struct filtered filtered = pass_through_filter(text.data, text.length, steps[i]);
        if (filtered.refusals != 1 || filtered.sent > strlen(good) + strcspn(bad, "\n"))
            fail_msg("passed, %zu at a time: %s", steps[i], text.data);
    }
}

TEST(the_request_after_any_other_is_checked)
{
    static const char *const firsts[] = {
        GET "\r\n",
        GET "\r\n" GET "\r\n\r\n",
        "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
        "GET /\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
        "aVeryLongMethodThatSomeServersAnswerAndThenGoOnReading / HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "POST / HTTP/1.1\nHost: a.test\nContent-Length: 3\n\nabc",
        POST "Content-Length: 0\r\n\r\n",
        POST "Content-Length: 32\r\ncontent-length: 32\r\n\r\n" OTHER,
        POST "Content-Length: 5\r\nExpect: 100-continue\r\n\r\nhello",
        GET "Content-Length: 2\r\n\r\n{}",
        CHUNKED "20;a=\"b\"\r\n" OTHER "\r\nA\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n",
        UPGRADE,
        "CONNECT a.test:443 HTTP/1.1\r\n\r\n",
    };
    static const char *const others[] = {OTHER, "GET http://b.test/ HTTP/1.1\r\n\r\n",
                                         "GET http://b.test/\r\n", "CONNECT b.test:443 HTTP/1.1\r\n\r\n",
                                         (GET "Host: b.test\r\n\r\n")};
    for (size_t i = 0; i < COUNT(firsts); i++) {
        AUTO_BUFFER struct buffer twin = {0};
        buffer_printf(&twin, "%s" GET "\r\n", firsts[i]);
        assert_passes(twin.data);
        for (size_t j = 0; j < COUNT(others); j++)
            assert_stops(firsts[i], others[j]);
    }
}

TEST(a_request_whose_end_servers_could_differ_on_is_refused)
{
    static const char *const heads[] = {
        POST "Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Content-Length: 4\r\nContent-Length: 5\r\n\r\n",
        POST "Content-Length: 4, 4\r\n\r\n",
        POST "Content-Length: +4\r\n\r\n",
        POST "Content-Length: 010\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 18446744073709551620\r\n\r\n",
        POST "Content_Length: 4\r\n\r\n",
        POST "X: y\nContent-Length: 4\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: \vchunked\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Transfer_Encoding: chunked\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "\x85GET\xa0/\x1cHTTP/1.1\r\nHost: b.test\r\n\r\n",
        "GET http://a.test\v@b.test/ HTTP/1.1\r\n\r\n",
    };
    static const char *const sizes[] = {"1\n",
                                        "0x1\r\n",
                                        " 1\r\n",
                                        "\r\n",
                                        "1;a\rb\r\n",
                                        "1;a=\"\r\n",
                                        "A; / HTTP/1.1\r\n",
                                        "10000000000000001\r\n",
                                        "1"};
    for (size_t i = 0; i < COUNT(heads); i++)
        assert_stops("", heads[i]);
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_stops(CHUNKED, sizes[i]);
    assert_stops(CHUNKED "1\r\na", "b\r\n");
    assert_stops(CHUNKED "0\r\n", "Host: b.test\r\n\r\n");
    assert_stops(CHUNKED "0\r\n", OTHER);
    assert_stops(CHUNKED "0\r\n", "\n");
}

TEST(a_body_that_a_server_may_leave_unread_cannot_be_a_request)
{
    assert_stops(GET "Content-Length: 32\r\n\r\n", OTHER);
    assert_stops(GET "Content-Length: 14\r\n\r\n", OTHER);
    assert_stops(POST "Content-Length: 999\r\nExpect: 100-continue\r\n\r\n", OTHER);
    assert_stops(POST "Content-Length: 32\r\nUpgrade: h2c\r\n\r\n", OTHER);
}

TEST(another_protocol_may_come_first_or_after_an_offer_to_switch)
{
    static const char *const protocols[] = {"\x81\x85mask", HTTP2 "\1\4", "SSH-2.0-x\r\nanything", "PING"};
    for (size_t i = 0; i < COUNT(protocols); i++) {
        AUTO_BUFFER struct buffer upgraded = {0}, tunneled = {0};
        buffer_printf(&upgraded, UPGRADE "%s", protocols[i]);
        buffer_printf(&tunneled, "CONNECT a.test:22 HTTP/1.1\r\n\r\n%s", protocols[i]);
        assert_passes(protocols[i]);
        assert_passes(upgraded.data);
        assert_passes(tunneled.data);
        if (protocols[i][0] != 'P')
            assert_stops(UPGRADE GET "\r\n", protocols[i]);
    }
    assert_stops(GET "\r\nPRI * HTTP/2.0\r\n\r\n", "SM\r\n\r\n");
}

TEST(a_first_word_of_any_length_neither_hides_a_request_nor_stops_another_protocol)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%0*d", 3 * SNIFF_LIMIT, 0);
    assert_int_equal(pass_through_filter(text.data, text.length, SNIFF_LIMIT).sent, text.length);
    buffer_add_text(&text, OTHER);
    assert_int_equal(pass_through_filter(text.data, text.length, SNIFF_LIMIT).refusals, 1);
}

TEST(the_bulk_of_a_body_is_not_shown)
{
    static const char *const heads[] = {POST "Content-Length: 1048576\r\n\r\n", CHUNKED "100000\r\n",
                                        POST "Content-Length: 1048576\r\nExpect: 100-continue\r\n\r\n"};
    for (size_t i = 0; i < COUNT(heads); i++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_printf(&text, "%s%-*s", heads[i], 1 << 20, "a b");
        struct filtered filtered = pass_through_filter(text.data, text.length, SNIFF_LIMIT);
        assert_int_equal(filtered.sent, text.length);
        assert_true(filtered.skip >= (1 << 20) - SNIFF_LIMIT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_request_after_any_other_is_checked),
        cmocka_unit_test(a_request_whose_end_servers_could_differ_on_is_refused),
        cmocka_unit_test(a_body_that_a_server_may_leave_unread_cannot_be_a_request),
        cmocka_unit_test(another_protocol_may_come_first_or_after_an_offer_to_switch),
        cmocka_unit_test(a_first_word_of_any_length_neither_hides_a_request_nor_stops_another_protocol),
        cmocka_unit_test(the_bulk_of_a_body_is_not_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
