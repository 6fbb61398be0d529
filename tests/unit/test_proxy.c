/* The caller's proxy variables, and plain HTTP through a proxy. */
#include "unit.h"

#include <string.h>

#include "sandbox/gateway/proxied_http.h"
#include "sandbox/gateway/proxy.h"

static struct proxy_settings settings_of(struct arena *arena, const char *name, const char *value)
{
    struct proxy_settings settings;
    const char *variable = arena_printf(arena, "%s=%s", name, value);
    proxy_settings_read(&settings, arena, variable, strlen(variable) + 1);
    return settings;
}

TEST(a_url_is_read_as_people_write_it)
{
    static const char *const cases[][2] = {
        {"P.test", "p.test 80"},
        {"p.test:3128/", "p.test 3128"},
        {"http://p.test:/pac?x", "p.test 80"},
        {"socks5h://[2001:DB8::1]\r\n", "2001:db8::1 1080"},
        {"http://[::1]:8080", "::1 8080"},
        {"ada@p.test", "p.test 80 ada "},
        {"http://@p.test", "p.test 80"},
        {"http://a%5Cb:%40%3a%zz%4@p.test:1", "p.test 1 a\\b @:%zz%4"},
        {"ada:a@b/c://#@p.test", "p.test 80 ada a@b/c://#"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct proxy_server got = settings_of(&arena, "https_proxy", cases[i][0]).servers[PROXY_FOR_TLS];
        const char *login = got.user ? arena_printf(&arena, " %s %s", got.user, got.password) : "";
        assert_null(got.error);
        assert_string_equal(arena_printf(&arena, "%s %u%s", got.at.host, got.at.port, login), cases[i][1]);
    }
}

TEST(a_url_that_cannot_be_used_has_a_fault_and_no_host)
{
    AUTO_ARENA struct arena arena = {0};
    const char *const cases[] = {
        "http://",      "p.test:0",       "p.test:65536",
        "[::1",         "[::1]x:1",       "http://ada:secret",
        "ftp://p.test", "https://p.test", arena_printf(&arena, "socks5://a:%0256d@p.test", 0)};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct proxy_server got = settings_of(&arena, "all_proxy", cases[i]).servers[PROXY_FOR_OTHER];
        assert_non_null(got.error);
        assert_null(got.at.host);
    }
}

TEST(no_proxy_takes_suffixes_ports_and_ranges)
{
    static const struct {
        const char *list, *listed, *other;
    } cases[] = {
        {"A.test.", "a.test", "aa.test"},
        {"a.test", "x.a.test", "a.test.b"},
        {",b.test  .a.test,", "a.test", "test"},
        {"*.a.test", "x.y.a.test", "xa.test"},
        {"a.test:443,b.test:80", "a.test", "b.test"},
        {"192.0.2.1,2.2", "192.0.2.1", "192.0.2.2"},
        {"192.0.2.9/24", "192.0.2.200", "192.0.3.1"},
        {"192.0.2.1:443,192.0.2.2/33,192.0.2.2/,.", "192.0.2.1", "192.0.2.2"},
        {"2001:DB8:0::1", "2001:db8::1", "2001:db8::2"},
        {"[2001:db8::1]:443,[2001:db8::2]:80", "2001:db8::1", "2001:db8::2"},
        {"2001:db8::/32", "2001:db8:1::1", "2001:db9::1"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct proxy_settings settings = settings_of(&arena, "NO_PROXY", cases[i].list);
        assert_true(proxy_settings_except(&settings, cases[i].listed, 443));
        assert_false(proxy_settings_except(&settings, cases[i].other, 443));
    }
}

TEST(an_address_that_means_something_only_here_is_local)
{
    static const struct {
        const char *address;
        enum scope scope;
    } cases[] = {{"127.0.0.2", SCOPE_LOCAL}, {"::1", SCOPE_LOCAL},        {"169.254.169.254", SCOPE_LOCAL},
                 {"fe80::1", SCOPE_LOCAL},   {"198.19.0.1", SCOPE_LOCAL}, {"10.0.0.1", SCOPE_PRIVATE},
                 {"192.0.2.1", SCOPE_PUBLIC}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct resolved_address resolved = {0};
        assert_true(address_parse(&resolved.address, cases[i].address));
        assert_int_equal(proxy_scope_of(resolved), cases[i].scope);
    }
}

static bool allow_any(void *owner, const char *host, const uint8_t *bytes, size_t length)
{
    (void)owner, (void)host, (void)bytes, (void)length;
    return true;
}

/* What the other side gets of TEXT, when that comes STEP bytes at a time. */
static void assert_relayed(struct filter_result (*hook)(struct proxied_http *, const uint8_t *, size_t, bool),
                           const char *text, const char *wanted)
{
    for (size_t step = 1, length = strlen(text); step <= length; step++) {
        AUTO_BUFFER struct buffer out = {0};
        struct proxied_http exchange = {.server = &(struct proxy_server){.user = "a", .password = "b"},
                                        .filter = &(struct host_filter){.allows = allow_any},
                                        .host = "2001:db8::1",
                                        .port = 81};
        for (size_t consumed = 0, come = 0; come < length;) {
            come = come + step < length ? come + step : length;
            struct filter_result verdict =
                hook(&exchange, (const uint8_t *)text + consumed, come - consumed, false);
            assert_false(verdict.refused);
            buffer_add(&out, verdict.replacement->data, verdict.replacement->length);
            size_t skip = verdict.skip < length - come ? (size_t)verdict.skip : length - come;
            buffer_add(&out, text + come, skip);
            consumed += verdict.consumed + skip;
            come += skip;
        }
        buffer_free(&exchange.replacement);
        assert_string_equal(buffer_text(&out), wanted);
    }
}

TEST(one_request_passes_however_it_is_split)
{
    assert_relayed(proxied_http_request,
                   "DELETE /x HTTP/1.1\r\nUpgrade: h2c\r\nContent-Length: 4\r\n\r\nbodyGET http://b.test/ "
                   "HTTP/1.1\r\n\r\n",
                   "DELETE http://[2001:db8::1]:81/x HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\n"
                   "Content-Length: 4\r\nConnection: close\r\n\r\nbody");
}

TEST(an_error_page_loses_the_credentials_however_it_is_split)
{
    assert_relayed(proxied_http_response,
                   "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 503 No\r\nConnection: keep-alive\r\n\r\n"
                   "Basic kept <a href=\"Proxy-Authorization%3A%20Basic%20YTpi\">",
                   "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 503 No\r\nConnection: close\r\n\r\n"
                   "Basic kept <a href=\"Proxy-Authorization%3A%20Basic*******\">");
    assert_relayed(proxied_http_response, "HTTP/1.0 200 OK\r\n\r\nProxy-Authorization: Basic YTpi",
                   "HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nProxy-Authorization: Basic YTpi");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_read_as_people_write_it),
        cmocka_unit_test(a_url_that_cannot_be_used_has_a_fault_and_no_host),
        cmocka_unit_test(no_proxy_takes_suffixes_ports_and_ranges),
        cmocka_unit_test(an_address_that_means_something_only_here_is_local),
        cmocka_unit_test(one_request_passes_however_it_is_split),
        cmocka_unit_test(an_error_page_loses_the_credentials_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
