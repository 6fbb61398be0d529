/* The gateway's DNS answers, and what it reports of them. libresolv makes the queries and reads the answers.
 */
#include "network_fixture.h"

#include <arpa/inet.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sandbox/gateway/dns.h"

struct bench {
    struct arena arena;
    struct network_policy policy;
    struct names names;
    struct dns dns;
    int supervisor;
};

static int set_up(void **state)
{
    int line[2];
    struct bench *bench = *state = memory_alloc(sizeof *bench);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, line) < 0)
        return -1;
    bench->policy = policy_of(&bench->arena, "a.test *.b.test", "no.b.test");
    struct network_plan plan = plan_of(&bench->arena, &bench->policy);
    names_init(&bench->names, &plan, memfd_create("names", 0));
    bench->supervisor = line[1];
    bench->dns = (struct dns){.policy = &bench->policy, .names = &bench->names, .control = line[0]};
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    close(bench->dns.control);
    close(bench->supervisor);
    close(bench->names.shared);
    names_free(&bench->names);
    arena_free(&bench->arena);
    free(bench);
    return 0;
}

static size_t make_query(uint8_t query[NS_PACKETSZ], const char *name, ns_type type)
{
    int length = res_mkquery(ns_o_query, name, ns_c_in, (int)type, NULL, 0, NULL, query, NS_PACKETSZ);
    assert_true(length > 0);
    return (size_t)length;
}

/* The address in the answer, "no data" or "no such name". */
static const char *ask(struct bench *bench, const char *name, ns_type type)
{
    uint8_t query[NS_PACKETSZ], answer[DNS_ANSWER_LIMIT];
    size_t length = dns_answer(&bench->dns, 0, answer, query, make_query(query, name, type));
    ns_msg message;
    ns_rr record;
    assert_int_equal(ns_initparse(answer, (int)length, &message), 0);
    assert_int_equal(ns_msg_id(message), ns_get16(query));
    if (ns_parserr(&message, ns_s_an, 0, &record) < 0)
        return ns_msg_getflag(message, ns_f_rcode) == ns_r_nxdomain ? "no such name" : "no data";
    assert_string_equal(record.name, name);
    assert_int_equal(record.type, type);
    return inet_ntop(type == ns_t_a ? AF_INET : AF_INET6, record.rdata,
                     arena_alloc(&bench->arena, ADDRESS_TEXT_SIZE), ADDRESS_TEXT_SIZE);
}

static void assert_refused(const struct bench *bench, enum refusal_cause cause, const char *name)
{
    struct gateway_report report;
    assert_int_equal(recv(bench->supervisor, &report, sizeof report, 0), sizeof report);
    assert_int_equal(report.refusal.cause, cause);
    assert_string_equal(report.refusal.host, name);
}

static void assert_no_report(const struct bench *bench)
{
    assert_int_equal(recv(bench->supervisor, &(char){0}, 1, 0), -1);
}

TEST(an_allowed_name_keeps_one_stand_in_address)
{
    struct bench *bench = *state;
    assert_string_equal(ask(bench, "x.b.test", ns_t_a), "198.18.0.3");
    assert_string_equal(ask(bench, "A.TEST", ns_t_a), "198.18.0.2");
    assert_string_equal(ask(bench, "X.b.Test", ns_t_a), "198.18.0.3");
    assert_string_equal(ask(bench, "a.test", ns_t_aaaa), "no data");
    assert_string_equal(ask(bench, "_http._tcp.b.test", ns_t_srv), "no data");
    assert_string_equal(names_find(&bench->names, ADDRESS_IPV4(198, 18, 0, 3)), "x.b.test");
    assert_null(names_find(&bench->names, ADDRESS_IPV4(198, 18, 0, 4)));
    assert_no_report(bench);
}

TEST(a_record_that_is_never_looked_up_is_reported)
{
    struct bench *bench = *state;
    struct gateway_report report;
    assert_string_equal(ask(bench, "a.test", ns_t_txt), "no data");
    assert_int_equal(recv(bench->supervisor, &report, sizeof report, 0), sizeof report);
    assert_int_equal(report.kind, REPORT_NO_RECORD);
    assert_string_equal(report.name, "a.test");
}

TEST(each_refused_lookup_is_one_report)
{
    struct bench *bench = *state;
    static const ns_type types[] = {ns_t_a, ns_t_aaaa, ns_t_aaaa, ns_t_a, ns_t_a};
    for (size_t i = 0; i < COUNT(types); i++)
        assert_string_equal(ask(bench, "Other.test", types[i]), "no such name");
    for (int lookups = 0; lookups < 3; lookups++)
        assert_refused(bench, REFUSAL_UNLISTED, "other.test");
    assert_string_equal(ask(bench, "no.b.test", ns_t_aaaa), "no such name");
    assert_refused(bench, REFUSAL_DENIED, "no.b.test");
    assert_no_report(bench);
}

TEST(reverse_service_and_localhost_lookups_are_no_violation)
{
    struct bench *bench = *state;
    assert_string_equal(ask(bench, "2.0.18.198.in-addr.arpa", ns_t_ptr), "no such name");
    assert_string_equal(ask(bench, "_grpclb._tcp.other.test", ns_t_srv), "no such name");
    assert_string_equal(ask(bench, "app.localhost", ns_t_a), "127.0.0.1");
    assert_string_equal(ask(bench, "localhost", ns_t_aaaa), "::1");
    assert_no_report(bench);
}

TEST(odd_bytes_in_a_label_match_no_rule)
{
    static const char *const names[] = {"other.test\\000.b.test", "x\\.b.test", "\\027[2J.b.test"};
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_string_equal(ask(*state, names[i], ns_t_a), "no such name");
        assert_refused(*state, REFUSAL_BAD_NAME, names[i]);
    }
}

TEST(the_table_of_names_is_bounded)
{
    struct bench *bench = *state;
    for (int i = 1; i < NETWORK_SLOT_LIMIT; i++)
        assert_memory_equal(ask(bench, arena_printf(&bench->arena, "n%d.b.test", i), ns_t_a), "198.18.", 7);
    assert_string_equal(ask(bench, "last.b.test", ns_t_a), "no such name");
    assert_refused(bench, REFUSAL_NAME_LIMIT, "last.b.test");
    assert_string_equal(ask(bench, "n1.b.test", ns_t_a), "198.18.0.3");

    /* The first slot is the plan's, and is never given away. */
    for (size_t slot = 0; slot < 3; slot++)
        bench->names.slots.items[slot]->used_us -= (NAMES_TTL_SECONDS + 1) * UINT64_C(1000000);
    assert_string_equal(names_find(&bench->names, network_slot_address(1)), "n1.b.test");
    assert_string_equal(ask(bench, "last.b.test", ns_t_a), "198.18.0.4");
    assert_string_equal(ask(bench, "n2.b.test", ns_t_a), "no such name");
    assert_refused(bench, REFUSAL_NAME_LIMIT, "n2.b.test");
}

TEST(a_damaged_query_gets_no_answer_or_a_small_one)
{
    struct bench *bench = *state;
    uint8_t whole[NS_PACKETSZ], answer[DNS_ANSWER_LIMIT];
    size_t length = make_query(whole, "a.test", ns_t_a);
    for (size_t at = 0; at < length; at++) {
        AUTO_FREE uint8_t *query = memory_alloc(length);
        assert_int_equal(dns_answer(&bench->dns, 0, answer, memcpy(query + length - at, whole, at), at),
                         at < NS_HFIXEDSZ ? 0 : NS_HFIXEDSZ);
        memcpy(query, whole, length);
        for (int value = 0; value < 256; value++) {
            query[at] = (uint8_t)value;
            assert_true(dns_answer(&bench->dns, 0, answer, query, length) <= length + 16);
        }
    }
    whole[2] |= 0x80; /* an answer */
    assert_int_equal(dns_answer(&bench->dns, 0, answer, whole, length), 0);
}

TEST(a_query_that_cannot_be_served_is_told_so)
{
    struct bench *bench = *state;
    uint8_t query[NS_PACKETSZ], answer[DNS_ANSWER_LIMIT];
    size_t length = make_query(query, "a.test", ns_t_a);
    ns_msg message;
    assert_int_equal(
        ns_initparse(answer, (int)dns_answer(&bench->dns, 0, answer, query, length - 1), &message), 0);
    assert_int_equal(ns_msg_getflag(message, ns_f_rcode), ns_r_formerr);
    query[2] |= ns_o_iquery << 3;
    assert_int_equal(ns_initparse(answer, (int)dns_answer(&bench->dns, 0, answer, query, length), &message),
                     0);
    assert_int_equal(ns_msg_id(message), ns_get16(query));
    assert_int_equal(ns_msg_getflag(message, ns_f_opcode), ns_o_iquery);
    assert_int_equal(ns_msg_getflag(message, ns_f_rcode), ns_r_notimpl);
    assert_no_report(bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_allowed_name_keeps_one_stand_in_address, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_record_that_is_never_looked_up_is_reported, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_refused_lookup_is_one_report, set_up, tear_down),
        cmocka_unit_test_setup_teardown(reverse_service_and_localhost_lookups_are_no_violation, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(odd_bytes_in_a_label_match_no_rule, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_table_of_names_is_bounded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_query_gets_no_answer_or_a_small_one, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_query_that_cannot_be_served_is_told_so, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
