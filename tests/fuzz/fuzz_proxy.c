/* The input as proxy variables, as a request for a proxy, and as its response. A request keeps its host. */
#include "fuzz.h"

#include <string.h>

#include "sandbox/gateway/proxied_http.h"

static bool allow_any(void *owner, const char *host, const uint8_t *bytes, size_t length)
{
    (void)owner, (void)host, (void)bytes, (void)length;
    return true;
}

static void ignore(void *owner)
{
    (void)owner;
}

static void check_variables(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    struct proxy_settings settings;
    proxy_settings_read(&settings, &arena, arena_copy_n(&arena, bytes, length), length);
    for (const struct proxy_server *each = settings.servers; each < settings.servers + PROXY_USES; each++)
        CHECK(!each->variable || !each->error != !each->at.host);
    proxy_settings_except(&settings, "a.test", 80);
    proxy_settings_except(&settings, "192.0.2.1", 80);
}

bool fuzz_one(const char *bytes, size_t length)
{
    static const char origin[] = " http://a.test/";
    check_variables(bytes, length);
    struct proxied_http exchange = {.server = &(struct proxy_server){.user = "a", .password = "b"},
                                    .filter =
                                        &(struct host_filter){.allows = allow_any, .unreadable = ignore},
                                    .host = "a.test",
                                    .port = 80};
    struct filter_result verdict = proxied_http_request(&exchange, (const uint8_t *)bytes, length, false);
    if (!verdict.refused && exchange.replacement.length)
        CHECK(strncmp(strchrnul(exchange.replacement.data, ' '), origin, strlen(origin)) == 0);
    CHECK(proxied_http_response(&exchange, (const uint8_t *)bytes, length, false).consumed <= length);
    buffer_free(&exchange.replacement);
    return true;
}
