/* DNS queries: an answer is well formed, repeats the question, and has an address only for an allowed name.
 */
#include "fuzz.h"

#include <string.h>

#include "../e2e/helpers/wrap.h"
#include "lib/base/fd.h"
#include "sandbox/gateway/dns.h"

WRAP(reporter_no_record);
WRAP(reporter_refused);

/* The supervisor logs HOST. */
void wrap_reporter_refused(struct reporter *reporter, enum refusal_cause cause, const char *host,
                           uint16_t port, const char *detail)
{
    (void)reporter, (void)cause, (void)port, (void)detail;
    for (; *host; host++)
        CHECK(*host > ' ' && *host <= '~');
}

void wrap_reporter_no_record(struct reporter *reporter, const char *name)
{
    (void)reporter;
    CHECK(host_beneath(name, "a.test"));
}

static void check_answer(const uint8_t *answer, size_t length, const uint8_t *query)
{
    ns_msg message;
    ns_rr question, record;
    CHECK(ns_initparse(answer, (int)length, &message) == 0 && ns_msg_id(message) == ns_get16(query));
    if (length == NS_HFIXEDSZ)
        return;
    CHECK(ns_parserr(&message, ns_s_qd, 0, &question) == 0);
    if (ns_msg_count(message, ns_s_an) == 0)
        return;
    char name[HOST_SIZE];
    CHECK(ns_parserr(&message, ns_s_an, 0, &record) == 0 && record.type == question.type);
    CHECK(!host_parse(name, record.name, strlen(record.name)));
    CHECK(host_is_local(name) || (host_beneath(name, "a.test") && strcmp(name, "no.a.test") != 0));
}

bool fuzz_one(const char *bytes, size_t length)
{
    const struct network_policy policy = {
        .allow = {.items = &(struct network_rule){.kind = NETWORK_DOMAIN, .name = "a.test"}, .count = 1},
        .deny = {.items = &(struct network_rule){.kind = NETWORK_NAME, .name = "no.a.test"}, .count = 1}};
    AUTO_FD int shared = fd_from_bytes("names", "", 0);
    __attribute__((cleanup(names_free))) struct names names;
    names_init(&names, &(struct network_plan){0}, shared);
    struct dns dns = {.policy = &policy, .names = &names};
    const uint8_t *query = (const uint8_t *)bytes;
    uint8_t answer[DNS_ANSWER_LIMIT], again[DNS_ANSWER_LIMIT];
    size_t size = dns_answer(&dns, 0, answer, query, length);
    CHECK(dns_answer(&dns, 0, again, query, length) == size && memcmp(answer, again, size) == 0);
    if (size)
        check_answer(answer, size, query);
    return size > NS_HFIXEDSZ;
}
