/* The pure parts of inspection: paths and rules, the reading of messages, and swaps in a stream. */
#include "unit.h"

#include <string.h>

#include "sandbox/gateway/http/secrets.h"

static bool matches(enum http_action action, const char *pattern, const char *target)
{
    struct http_rule rule = {.host = {.name = "a.test"}, .paths = {&pattern, 1}, .action = action};
    struct network_policy policy = {.http = {&rule, 1}};
    assert_null(http_target_error(target));
    return http_match(&policy, &(struct http_request){"a.test", 443, "GET", target, false}) != NULL;
}

TEST(a_path_is_allowed_on_every_reading_and_denied_on_any)
{
    static const struct {
        const char *pattern, *target;
        bool allows, denies;
    } cases[] = {
        {"/a/*", "/a/b/c?d", true, true},     {"/a/*", "/a", false, false},
        {"/a", "/a/b", false, false},         {"/a/*", "/%61/b", true, true},
        {"/a/*", "/A/b", false, true},        {"/a/*", "/a%2Fb", false, true},
        {"/a/*", "/a/b%2fc", true, true},     {"/@s/*", "/@s%2fp", true, true},
        {"/a%2fb", "/a%2Fb", true, true},     {"*/pack", "/x?/pack", false, false},
        {"*/pack", "/x%2fpack", false, true}, {"*/pack", "/pack/pack", true, true},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (matches(HTTP_ACTION_ALLOW, cases[i].pattern, cases[i].target) != cases[i].allows ||
            matches(HTTP_ACTION_DENY, cases[i].pattern, cases[i].target) != cases[i].denies)
            fail_msg("%s against %s", cases[i].pattern, cases[i].target);
}

TEST(ambiguous_paths_have_a_fault)
{
    static const char *const bad[] = {"/a/../b",  "/a/.",  "/a/%2e%2E/b", "/a%2f..%2fb", "//a",
                                      "/a/..;/b", "/a\\b", "/a%5cb",      "/a%00",       "/a%0a",
                                      "/%252e",   "/a%2",  "/a#b",        "/a%3fb"};
    static const char *const good[] = {"/", "/a/", "/.a/..b/...", "/a%20b", "/100%25", "/a?b=../;%"};
    for (size_t i = 0; i < COUNT(bad); i++)
        if (!http_target_error(bad[i]))
            fail_msg("%s", bad[i]);
    for (size_t i = 0; i < COUNT(good); i++)
        assert_null(http_target_error(good[i]));
}

/* Reads one request, STEP bytes at a time, and writes it anew to OUT. */
static enum read_result rewrite(struct evbuffer *out, const char *text, size_t step)
{
    struct http_reader *reader = http_reader_create();
    struct evbuffer *in = evbuffer_new(), *body = evbuffer_new();
    enum read_result result = READ_NONE;
    while (result != READ_END && result != READ_ERROR && (*text || result != READ_NONE)) {
        size_t length = result == READ_NONE ? strnlen(text, step) : 0;
        evbuffer_add(in, text, length);
        text += length;
        result = http_reader_next(reader, in, false, body);
    }
    AUTO_ARENA struct arena arena = {0};
    if (result == READ_END) {
        struct head head = head_for_next_hop(&arena, http_reader_head(reader));
        head_write(out, &head);
        body_write(out, body, head.chunked, true);
    }
    evbuffer_add(out, "", 1);
    evbuffer_free(in);
    evbuffer_free(body);
    http_reader_free(reader);
    return result;
}

TEST(a_request_is_written_anew_however_it_arrives)
{
    static const char given[] =
        "PUT /a HTTP/1.1\r\nEmpty:\r\nA:  b \r\nTransfer-Encoding: Chunked\r\nTE: x\r\n\r\n"
        "1;ext\r\nx\r\n02\r\nyz\r\n0\r\nHost: late\r\n\r\n";
    for (size_t step = 1; step < sizeof given; step++) {
        struct evbuffer *out = evbuffer_new();
        assert_int_equal(rewrite(out, given, step), READ_END);
        assert_string_equal(
            evbuffer_pullup(out, -1),
            "PUT /a HTTP/1.1\r\nEmpty: \r\nA: b\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nxyz\r\n0\r\n\r\n");
        evbuffer_free(out);
    }
}

TEST(ambiguous_framing_is_bad)
{
    static const char *const bad[] = {
        "PUT / HTTP/1.1\r\nContent-Length: 0\r\nContent-Length: 0\r\n\r\n",
        "PUT / HTTP/1.1\r\nContent-Length: +0\r\n\r\n",
        "PUT / HTTP/1.1\r\nContent-Length: 0 0\r\n\r\n",
        "PUT / HTTP/1.1\r\nContent-Length:\r\n\r\n",
        "PUT / HTTP/1.1\r\nContent-Length : 0\r\n\r\n",
        "PUT / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        "PUT / HTTP/1.1\r\nTransfer-Encoding: identity\r\n\r\n",
        "PUT / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nx\r\n\r\n",
        "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: w\r\nTransfer-Encodings: x\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\r\n c\r\n\r\n",
        "GET / HTTP/1.1\nA: b\n\n",
        "GET / HTTP/1.1\r\nA: b\n\n",
        "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\n\n0\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\rB: c\r\n\r\n",
        "GET /\ta HTTP/1.1\r\n\r\n",
        "GET /\r\n\r\n",
    };
    struct evbuffer *out = evbuffer_new();
    for (size_t i = 0; i < COUNT(bad); i++)
        if (rewrite(out, bad[i], 1) != READ_ERROR || rewrite(out, bad[i], strlen(bad[i])) != READ_ERROR)
            fail_msg("%s", bad[i]);
    evbuffer_free(out);
}

/* Reads one message, STEP bytes at a time. Returns it as the gateway would write it, or else why it is bad.
 */
static const char *read_message(struct arena *arena, const char *text, size_t step, const char *answers)
{
    struct http_reader *reader = http_reader_create();
    struct evbuffer *in = evbuffer_new(), *body = evbuffer_new(), *out = evbuffer_new();
    http_reader_start(reader, answers);
    enum read_result result;
    while ((result = http_reader_next(reader, in, !*text, body)) != READ_END && result != READ_ERROR) {
        evbuffer_add(in, text, strnlen(text, step));
        text += strnlen(text, step);
    }
    if (result == READ_END) {
        struct head head = head_for_next_hop(arena, http_reader_head(reader));
        head_write(out, &head);
        body_write(out, body, head.chunked, true);
    }
    evbuffer_add(out, "", 1);
    const char *written =
        arena_copy(arena, result == READ_END ? (char *)evbuffer_pullup(out, -1) : http_reader_error(reader));
    evbuffer_free(in);
    evbuffer_free(body);
    evbuffer_free(out);
    http_reader_free(reader);
    return written;
}

static void expect_message(const char *text, const char *answers, const char *expected)
{
    AUTO_ARENA struct arena arena = {0};
    assert_string_equal(read_message(&arena, text, 1, answers), expected);
    assert_string_equal(read_message(&arena, text, strlen(text), answers), expected);
}

#define PUT "PUT / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

/* The reason is the gateway's own, so these do not depend on llhttp's version. */
TEST(what_llhttps_advisories_describe_is_refused_by_our_own_checks)
{
    static const char line[] = "a folded line, a NUL, or a line that does not end in CR LF";
    static const struct {
        const char *text, *answers, *reason;
    } cases[] = {
        /* CVE-2021-22960 */
        {PUT CHUNKED "2;\nxx\r\n0\r\n\r\n", NULL, line},
        /* CVE-2022-32213 and CVE-2022-32215 */
        {PUT "Transfer-Encoding: chunked\r\n , identity\r\n\r\n0\r\n\r\n", NULL, line},
        {PUT "Transfer-Encoding: chunkedchunked\r\n\r\n0\r\n\r\n", NULL,
         "a Transfer-Encoding other than HTTP/1.1's chunked"},
        /* CVE-2022-32214 and CVE-2022-35256 */
        {PUT "A: b\n" CHUNKED "0\r\n\r\n", NULL, line},
        {PUT "A:\n" CHUNKED "0\r\n\r\n", NULL, line},
        /* CVE-2023-30589 */
        {PUT "A:\rx" CHUNKED "0\r\n\r\n", NULL, line},
        {OK "A:\rx" CHUNKED "0\r\n\r\n", "GET", line},
        /* CVE-2024-27982 */
        {PUT "A: b\r\n Content-Length: 1\r\n\r\nx", NULL, line},
        {PUT " Content-Length: 1\r\n\r\nx", NULL, line},
        /* CVE-2025-23167 */
        {PUT "A: b\r\n\rX", NULL, line},
        {OK "Content-Length: 0\r\n\rX", "GET", line},
        {PUT CHUNKED "0\r\n\rX", NULL, line},
        /* Before version 9, llhttp skips any byte after a chunk's CR, and any two after its data. */
        {PUT CHUNKED "1\rXa\r\n0\r\n\r\n", NULL, line},
        {PUT CHUNKED "1\r\naXX0\r\n\r\n", NULL, "a chunk that is longer than its size"},
        /* llhttp also knows other protocols. */
        {"GET / RTSP/1.0\r\n\r\n", NULL, "a version other than HTTP/1.0 or 1.1"},
        {"GET / HTTP/2.0\r\n\r\n", NULL, "a version other than HTTP/1.0 or 1.1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_message(cases[i].text, cases[i].answers, cases[i].reason);
}

TEST(a_head_is_shorter_than_80_kib)
{
    AUTO_ARENA struct arena arena = {0};
    int room = (80 << 10) - 1 - (int)strlen(PUT "A: \r\n\r\n");
    const char *longest = arena_printf(&arena, PUT "A: %0*d\r\n\r\n", room, 0);
    expect_message(longest, NULL, longest);
    expect_message(arena_printf(&arena, PUT "A: %0*d\r\n\r\n", room + 1, 0), NULL, "too many header bytes");
}

TEST(what_sloppy_peers_send_is_written_anew_in_strict_form)
{
    static const struct {
        const char *text, *answers, *written;
    } cases[] = {
        {"GET /\xc3\xa9?\xff HTTP/1.1\r\n\r\n", NULL, "GET /\xc3\xa9?\xff HTTP/1.1\r\n\r\n"},
        {PUT "\n", NULL, PUT "\r\n"},
        {PUT "A:\r\n\n", NULL, PUT "A: \r\n\r\n"},
        {PUT "Content-Length: 1\r\n\nx", NULL, PUT "Content-Length: 1\r\n\r\nx"},
        {"Http/1.1 204 None\r\n\r\n", "GET", "HTTP/1.1 204 None\r\n\r\n"},
        {"\r\nHTTP/1.1  204\n\n", "GET", "HTTP/1.1 204 \r\n\r\n"},
        {"HTTP/1.1 200 OK\nA: b\n\tc\nContent-Length: 1\n\nx", "GET",
         OK "A: b\tc\r\nContent-Length: 1\r\n\r\nx"},
        {OK "A: b\r\n Content-Length: 1\r\n\r\nxy", "GET",
         OK "A: b Content-Length: 1\r\nConnection: close\r\n\r\nxy"},
        {OK CHUNKED "1  \r\nx\r\n1; a = \"\r\ny\r\n0\r\nContent-Length: 2\n\n", "GET",
         OK CHUNKED "2\r\nxy\r\n0\r\n\r\n"},
        {OK "Content-Length: 5\r\n\r\n", "HEAD", OK "Content-Length: 5\r\n\r\n"},
        {OK "\r\n", "GET", OK "Connection: close\r\n\r\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_message(cases[i].text, cases[i].answers, cases[i].written);
}

TEST(an_echo_is_masked_in_each_form_wherever_the_stream_is_cut)
{
    static const char echo[] = "aa/aa/bcde aa/aa/aa/bcde aa%2Faa%2Fbcde aa\\/aa\\/bcde YWEvYWEvYmNkZQ== aa/";
    static const char masked[] = "tj01234567 aa/tj01234567 tj01234567tj01 tj01234567tj dGowMTIzNDU2NQ== aa/";
    struct secret policy = {.name = "T", .hosts = {&(struct network_rule){.name = "a.test"}, 1, 0}};
    struct secrets secrets = {&(struct loaded_secret){&policy, "tj01234567", "aa/aa/bcde"}, 1};
    for (size_t step = 1; step < sizeof echo; step++) {
        AUTO_ARENA struct arena arena = {0};
        struct secret_replacers replacers;
        secrets_prepare(&replacers, &arena, &secrets, "a.test", 443, true);
        struct evbuffer *part = evbuffer_new();
        char out[sizeof echo] = "";
        for (size_t at = 0; at < strlen(echo); at += step) {
            evbuffer_add(part, echo + at, strnlen(echo + at, step));
            replacer_stream(&replacers.mask, part, at + step >= strlen(echo));
            evbuffer_remove(part, out + strlen(out), strlen(echo) - strlen(out));
        }
        evbuffer_free(part);
        assert_string_equal(out, masked);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_allowed_on_every_reading_and_denied_on_any),
        cmocka_unit_test(ambiguous_paths_have_a_fault),
        cmocka_unit_test(a_request_is_written_anew_however_it_arrives),
        cmocka_unit_test(ambiguous_framing_is_bad),
        cmocka_unit_test(what_llhttps_advisories_describe_is_refused_by_our_own_checks),
        cmocka_unit_test(a_head_is_shorter_than_80_kib),
        cmocka_unit_test(what_sloppy_peers_send_is_written_anew_in_strict_form),
        cmocka_unit_test(an_echo_is_masked_in_each_form_wherever_the_stream_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
