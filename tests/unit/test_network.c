/* Network rules, the private-address guard, and the plan of the jail's namespace. No packet is sent. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "lib/policy/network_plan.h"
#include "network_fixture.h"

static enum network_verdict resolves_to(const struct network_policy *policy, const char *address,
                                        uint16_t port)
{
    return network_check_resolved(policy, "a.test", endpoint_of(address, port), false);
}

static enum network_verdict dials(const struct network_policy *policy, const char *address, uint16_t port)
{
    return network_check_address(policy, endpoint_of(address, port), false);
}

TEST(each_form_has_one_text_that_parses_to_itself)
{
    static const char *const cases[][2] = {
        {"Example.TEST.", "example.test"},
        {"_sip.a-b.test:65535", "_sip.a-b.test:65535"},
        {"*.Example.test.:443", "*.example.test:443"},
        {"*", "*"},
        {"*:22", "*:22"},
        {"LOCALHOST:8000", "localhost:8000"},
        {"192.0.2.1", "192.0.2.1"},
        {"192.0.2.1/32:1", "192.0.2.1:1"},
        {"192.0.2.128/25:22", "192.0.2.128/25:22"},
        {"0.0.0.0/0", "0.0.0.0/0"},
        {"[2001:DB8:0::1]:443", "[2001:db8::1]:443"},
        {"[::ffff:192.0.2.1]", "192.0.2.1"},
        {"[::ffff:10.0.0.0]/104", "10.0.0.0/8"},
        {"2001:db8::/32", "[2001:db8::]/32"},
        {"2001:db8::/32:443", "[2001:db8::]/32:443"},
        {"[2001:db8::/32]:443", "[2001:db8::]/32:443"},
        {"https://a.test/", "a.test:443"},
        {"HTTP://a.test", "a.test:80"},
        {"http://[::1]:8080/", "[::1]:8080"},
        {"postgres://db.test:5432", "db.test:5432"},
        {"1a.2b", "1a.2b"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t form = 0; form < 2; form++) {
            char text[NETWORK_RULE_SIZE];
            struct network_rule_list rules = rules_of(&arena, cases[i][form]);
            assert_string_equal(network_rule_format(text, rules.items), cases[i][1]);
        }
    }
}

TEST(a_bad_rule_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "host is missing"},
        {":80", "host is missing"},
        {"a..test", "empty label"},
        {"a test", "only letters"},
        {"b\xc3\xbc"
         "cher.test",
         "xn--"},
        {"a.test:0", "1 to 65535"},
        {"a.test:65536", "1 to 65535"},
        {"a.test:", "1 to 65535"},
        {"a.test:80-", "1 to 65535"},
        {"a.test:0-80", "1 to 65535"},
        {"a.test:1-2-3", "1 to 65535"},
        {"a.test:1-65536", "1 to 65535"},
        {"a.test:90-80", "its lowest"},
        {"a.test:+80", "1 to 65535"},
        {"a*.test", "wildcard"},
        {"*.*.test", "wildcard"},
        {".a.test", "wildcard"},
        {"127.1", "ends in a number"},
        {"2130706433", "ends in a number"},
        {"0x7f000001", "ends in a number"},
        {"010.0.0.1", "ends in a number"},
        {"::1", "brackets"},
        {"2001:db8::1:443", "brackets"},
        {"[::1", "']' is missing"},
        {"[::1]80", "can follow"},
        {"[a.test]", "no IPv6 address"},
        {"[fe80::1%eth0]", "no IPv6 address"},
        {"10.0.0.0/33", "0 to 32"},
        {"[::]/129", "0 to 128"},
        {"10.0.0.1/8", "first address"},
        {"0.0.0.0:80", "localhost"},
        {"a.localhost:80", "write localhost"},
        {"a.test/path", "no path"},
        {"https://a.test/path", "path"},
        {"postgres://db.test", "needs its :PORT"},
        {"https://ada:hunter2@a.test", "password"},
    };
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct network_rule rule;
        struct error err;
        if (network_rule_parse(&rule, &arena, cases[i][0], &err) == 0)
            fail_msg("'%s' was taken", cases[i][0]);
        if (!strstr(err.message, cases[i][1]) || strstr(err.message, "hunter2"))
            fail_msg("'%s': %s", cases[i][0], err.message);
    }
}

TEST(names_have_the_lengths_of_dns)
{
    char text[300], name[HOST_SIZE];
    memset(text, 'a', sizeof text);
    assert_null(host_parse(name, text, 63));
    assert_non_null(host_parse(name, text, 64));
    text[60] = text[120] = text[180] = text[240] = '.';
    assert_null(host_parse(name, text, 253));
    assert_non_null(host_parse(name, text, 254));
    assert_non_null(host_parse(name, "a.test\0.b.test", 14));
}

TEST(a_hosts_pair_is_a_name_and_one_address)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_host host;
    struct error err;
    assert_int_equal(network_host_parse(&host, &arena, "API.test.", "[::1]", &err), 0);
    assert_string_equal(host.name, "api.test");
    assert_true(address_equal(host.address, ADDRESS_LOOPBACK_IPV6));
    static const char *const bad[][2] = {{"*.test", "192.0.2.1"},
                                         {"a.test", "b.test"},
                                         {"a.test", "192.0.2.1:80"},
                                         {"localhost", "192.0.2.1"},
                                         {"a.test", "0.0.0.0"}};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(network_host_parse(&host, &arena, bad[i][0], bad[i][1], &err), -1);
}

TEST(names_match_on_label_boundaries_and_deny_wins)
{
    static const struct {
        const char *name;
        uint16_t port;
        enum network_verdict verdict;
    } cases[] = {
        {"a.test", 80, NETWORK_ALLOWED},    {"a.test", 443, NETWORK_ALLOWED},
        {"a.test", 22, NETWORK_UNLISTED},   {"x.a.test", 80, NETWORK_UNLISTED},
        {"xa.test", 80, NETWORK_UNLISTED},  {"a.test.x", 0, NETWORK_UNLISTED},
        {"x.b.test", 22, NETWORK_ALLOWED},  {"x.y.b.test", 22, NETWORK_ALLOWED},
        {"x.b.test", 80, NETWORK_UNLISTED}, {"b.test", 22, NETWORK_UNLISTED},
        {"xb.test", 22, NETWORK_UNLISTED},  {"x.b.test", 0, NETWORK_ALLOWED},
        {"no.b.test", 0, NETWORK_DENIED},   {"no.b.test", 22, NETWORK_DENIED},
        {"c.test", 0, NETWORK_ALLOWED},     {"c.test", 80, NETWORK_DENIED},
        {"c.test", 443, NETWORK_ALLOWED},
    };
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "a.test *.b.test:22 c.test", "no.b.test c.test:80");
    for (size_t i = 0; i < COUNT(cases); i++)
        if (network_check_name(&policy, cases[i].name, cases[i].port) != cases[i].verdict)
            fail_msg("%s:%u", cases[i].name, cases[i].port);
}

TEST(no_broad_rule_leads_to_an_address_that_is_not_public)
{
    static const char *const guarded[] = {"0.0.0.0",
                                          "0.1.2.3",
                                          "10.0.0.0",
                                          "10.255.255.255",
                                          "100.64.0.0",
                                          "100.127.255.255",
                                          "127.0.0.1",
                                          "127.9.9.9",
                                          "168.63.129.16",
                                          "169.254.169.254",
                                          "172.16.0.0",
                                          "172.31.255.255",
                                          "192.0.0.192",
                                          "192.168.1.1",
                                          "198.18.0.1",
                                          "198.19.255.255",
                                          "224.0.0.1",
                                          "255.255.255.255",
                                          "::",
                                          "::1",
                                          "::ffff:127.0.0.1",
                                          "::127.0.0.1",
                                          "::ffff:0:10.0.0.1",
                                          "64:ff9b::169.254.169.254",
                                          "64:ff9b:1::1",
                                          "2002:7f00:1::",
                                          "2002:c0a8:101::1",
                                          "2001::1",
                                          "fc00::1",
                                          "fd00:ec2::254",
                                          "fe80::1",
                                          "fec0::1",
                                          "ff02::1",
                                          "100::1"};
    static const char *const public[] = {
        "9.255.255.255",      "11.0.0.0",         "100.63.255.255", "100.128.0.0",     "172.15.255.255",
        "172.32.0.0",         "198.17.255.255",   "198.20.0.0",     "223.255.255.255", "::ffff:192.0.2.1",
        "64:ff9b::192.0.2.1", "2002:c000:201::1", "2001:200::",     "2001:db8::1"};
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "* 0.0.0.0/0 ::/0", "");
    for (size_t i = 0; i < COUNT(guarded); i++)
        if (resolves_to(&policy, guarded[i], 80) != NETWORK_PRIVATE ||
            dials(&policy, guarded[i], 80) != NETWORK_UNLISTED)
            fail_msg("%s is open", guarded[i]);
    for (size_t i = 0; i < COUNT(public); i++)
        if (resolves_to(&policy, public[i], 80) != NETWORK_ALLOWED ||
            dials(&policy, public[i], 80) != NETWORK_ALLOWED)
            fail_msg("%s is closed", public[i]);
}

TEST(a_private_address_opens_only_as_the_policy_names_it)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "a.test 10.1.0.0/16:443 localhost:8000 0.0.0.0/8", "");
    assert_int_equal(resolves_to(&policy, "10.1.2.3", 443), NETWORK_ALLOWED);
    assert_int_equal(resolves_to(&policy, "10.1.2.3", 80), NETWORK_PRIVATE);
    assert_int_equal(resolves_to(&policy, "10.2.0.0", 443), NETWORK_PRIVATE);
    assert_int_equal(resolves_to(&policy, "0.0.0.0", 443), NETWORK_PRIVATE);
    assert_int_equal(dials(&policy, "::1", 8000), NETWORK_ALLOWED);
    assert_int_equal(dials(&policy, "127.0.0.1", 8000), NETWORK_ALLOWED);
    assert_int_equal(dials(&policy, "127.0.0.2", 8000), NETWORK_UNLISTED);

    LIST_ADD(&arena, &policy.hosts, (struct network_host){"a.test", ADDRESS_IPV4(10, 9, 9, 9)});
    assert_int_equal(resolves_to(&policy, "10.9.9.9", 80), NETWORK_ALLOWED);
    assert_int_equal(dials(&policy, "10.9.9.9", 80), NETWORK_UNLISTED);
    assert_int_equal(network_check_resolved(&policy, "b.test", endpoint_of("10.9.9.9", 80), false),
                     NETWORK_PRIVATE);
}

TEST(the_hosts_own_public_address_must_be_named_exactly)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "* 192.0.2.0/24 192.0.2.7:443", "");
    assert_int_equal(network_check_resolved(&policy, "a.test", endpoint_of("192.0.2.7", 80), true),
                     NETWORK_PRIVATE);
    assert_int_equal(network_check_address(&policy, endpoint_of("192.0.2.7", 80), true), NETWORK_UNLISTED);
    assert_int_equal(network_check_address(&policy, endpoint_of("192.0.2.7", 443), true), NETWORK_ALLOWED);
}

TEST(deny_holds_for_resolved_pinned_and_wrapped_addresses)
{
    static const char *const denied[] = {"192.0.2.1", "::ffff:192.0.2.1", "64:ff9b::192.0.2.1",
                                         "2002:c000:201::1", "127.0.0.2"};
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "* 127.0.0.0/8", "192.0.2.0/25 localhost");
    LIST_ADD(&arena, &policy.hosts, (struct network_host){"a.test", ADDRESS_IPV4(192, 0, 2, 1)});
    for (size_t i = 0; i < COUNT(denied); i++)
        assert_int_equal(resolves_to(&policy, denied[i], 443), NETWORK_DENIED);
    assert_int_equal(resolves_to(&policy, "192.0.2.128", 443), NETWORK_ALLOWED);
}

TEST(an_empty_policy_plans_only_the_name_server)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_plan plan = plan_of(&arena, &(struct network_policy){0});
    assert_int_equal(plan.socket_count, 3);
    assert_true(network_plan_catches(&plan, endpoint_of(NETWORK_RESOLVER, 53)));
    assert_false(network_plan_catches(&plan, endpoint_of(NETWORK_RESOLVER, 80)));
}

TEST(exact_rules_leave_the_jails_other_addresses_free)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy =
        policy_of(&arena, "a.test a.test:443 b.test:22 192.0.2.1:22 localhost:81", "");
    struct network_plan plan = plan_of(&arena, &policy);
    assert_int_equal(plan.listeners.count, 7);
    assert_int_equal(plan.names.count, 2);
    assert_false(plan.more_names);
    assert_true(network_plan_catches(&plan, (struct endpoint){network_slot_address(1), 22}));
    assert_false(network_plan_catches(&plan, (struct endpoint){network_slot_address(0), 22}));
    assert_false(network_plan_catches(&plan, endpoint_of("127.0.0.1", 80)));
    assert_true(network_plan_catches(&plan, endpoint_of("::1", 81)));
}

TEST(a_broad_rule_takes_over_its_port_where_there_is_a_route)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "a.test:53 192.0.2.0/24:53 198.18.0.0/15", "");
    struct network_plan plan = plan_of(&arena, &policy);
    assert_int_equal(plan.listeners.count, 1);
    assert_int_equal(plan.routes.count, 1);
    assert_true(network_plan_catches(&plan, endpoint_of("192.0.2.9", 53)));
    assert_false(network_plan_catches(&plan, endpoint_of("192.0.3.9", 53)));
}

TEST(long_lists_share_listeners_up_to_a_limit)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = {0};
    for (int i = 0; i < 1000; i++)
        LIST_ADD(&arena, &policy.allow, *rules_of(&arena, arena_printf(&arena, "n%d.test", i)).items);
    struct network_plan plan = plan_of(&arena, &policy);
    assert_int_equal(plan.listeners.count, 3);
    assert_true(plan.more_names);
    for (size_t i = 0; i < policy.allow.count; i++)
        policy.allow.items[i].port = (uint16_t)(i + 1);
    struct error err;
    assert_int_equal(network_plan_build(&plan, &arena, &policy, &err), -1);
}

TEST(a_range_of_ports_covers_both_ends_and_nothing_beyond)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policy = policy_of(&arena, "127.0.0.1:3000-3010", "127.0.0.1:3004-3005");
    LIST_ADD(&arena, &policy.ask, *rules_of(&arena, "127.0.0.1:3010-3011").items);
    static const struct {
        uint16_t port;
        enum network_verdict verdict;
    } cases[] = {{2999, NETWORK_UNLISTED}, {3000, NETWORK_ALLOWED}, {3003, NETWORK_ALLOWED},
                 {3004, NETWORK_DENIED},   {3005, NETWORK_DENIED},  {3006, NETWORK_ALLOWED},
                 {3010, NETWORK_ASK},      {3011, NETWORK_ASK},     {3012, NETWORK_UNLISTED},
                 {80, NETWORK_UNLISTED}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(dials(&policy, "127.0.0.1", cases[i].port), cases[i].verdict);
    assert_int_equal(plan_of(&arena, &policy).listeners.count, 12 + 1);

    char text[NETWORK_RULE_SIZE];
    assert_string_equal(network_rule_format(text, policy.allow.items), "127.0.0.1:3000-3010");
    assert_string_equal(network_rule_format(text, rules_of(&arena, "a-b.test:7-7").items), "a-b.test:7");
    policy = policy_of(&arena, "a.test:65025-65535", "b.test:1-65535");
    assert_int_equal(plan_of(&arena, &policy).listeners.count, NETWORK_LISTENER_LIMIT);
    assert_int_equal(network_check_name(&policy, "a.test", 65535), NETWORK_ALLOWED);
    policy.allow.items[0].port--;
    struct error err;
    assert_int_equal(network_plan_build(&(struct network_plan){0}, &arena, &policy, &err), -1);
    assert_int_equal(network_proxy_parse(&policy.proxy, &arena, "http://a.test:1-2", &err), -1);
}

TEST(a_port_cannot_be_both_published_and_taken_on_loopback)
{
    static const char *const rules[] = {"a.test:8080", "127.0.0.1:8080", "[::1]:8080", "*.test:8080"};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(rules); i++) {
        struct network_policy policy = policy_of(&arena, rules[i], "");
        struct network_plan plan;
        struct error err;
        LIST_ADD(&arena, &policy.publish, 8080);
        assert_int_equal(network_plan_build(&plan, &arena, &policy, &err), i == 0 ? 0 : -1);
    }
}

TEST(slots_and_addresses_map_one_to_one)
{
    for (size_t slot = 0; slot < NETWORK_SLOT_LIMIT; slot++)
        assert_int_equal(network_address_slot(network_slot_address(slot)), slot);
    static const char *const others[] = {NETWORK_RESOLVER, "198.18.0.0", "198.19.0.2", "198.18.255.255",
                                         "::2"};
    for (size_t i = 0; i < COUNT(others); i++)
        assert_int_equal(network_address_slot(endpoint_of(others[i], 0).address), NETWORK_SLOT_LIMIT);
}

TEST(sorting_changes_no_verdict)
{
    static const char *const names[] = {"a.test", "b.test", "x.b.test", "y.b.test", "c.test",
                                        "m.test", "n.test", "z.test",   "0.test",   "zz.test"};
    static const uint16_t ports[] = {0, 22, 25, 80, 443};
    AUTO_ARENA struct arena arena = {0};
    struct network_policy policies[2];
    for (size_t i = 0; i < COUNT(policies); i++) {
        policies[i] = policy_of(
            &arena, "z.test m.test:22 *.b.test:25 10.0.0.0/8 a.test m.test localhost c.test m.test:25",
            "y.b.test *.c.test m.test:25 c.test:80");
        policies[i].ask = rules_of(&arena, "n.test:22 *.z.test a.test:443");
    }
    network_sort(&policies[1]);
    assert_int_equal(policies[1].allow.sorted, 6);
    unsigned seen = 0;
    for (size_t n = 0; n < COUNT(names); n++) {
        for (size_t p = 0; p < COUNT(ports); p++) {
            enum network_verdict verdict = network_check_name(&policies[0], names[n], ports[p]);
            assert_int_equal(network_check_name(&policies[1], names[n], ports[p]), verdict);
            seen |= 1U << verdict;
        }
    }
    assert_int_equal(seen, 1U << NETWORK_ALLOWED | 1U << NETWORK_ASK | 1U << NETWORK_UNLISTED |
                               1U << NETWORK_DENIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_has_one_text_that_parses_to_itself),
        cmocka_unit_test(a_bad_rule_is_refused_with_its_cause),
        cmocka_unit_test(names_have_the_lengths_of_dns),
        cmocka_unit_test(a_hosts_pair_is_a_name_and_one_address),
        cmocka_unit_test(names_match_on_label_boundaries_and_deny_wins),
        cmocka_unit_test(sorting_changes_no_verdict),
        cmocka_unit_test(no_broad_rule_leads_to_an_address_that_is_not_public),
        cmocka_unit_test(a_private_address_opens_only_as_the_policy_names_it),
        cmocka_unit_test(the_hosts_own_public_address_must_be_named_exactly),
        cmocka_unit_test(deny_holds_for_resolved_pinned_and_wrapped_addresses),
        cmocka_unit_test(an_empty_policy_plans_only_the_name_server),
        cmocka_unit_test(exact_rules_leave_the_jails_other_addresses_free),
        cmocka_unit_test(a_broad_rule_takes_over_its_port_where_there_is_a_route),
        cmocka_unit_test(long_lists_share_listeners_up_to_a_limit),
        cmocka_unit_test(a_range_of_ports_covers_both_ends_and_nothing_beyond),
        cmocka_unit_test(a_port_cannot_be_both_published_and_taken_on_loopback),
        cmocka_unit_test(slots_and_addresses_map_one_to_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
