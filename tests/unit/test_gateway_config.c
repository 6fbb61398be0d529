/* What the gateway accepts as its configuration. */
#include "unit.h"

#include <string.h>

#include "lib/base/fd.h"
#include "sandbox/gateway/config.h"

/* Sends one item with LENGTH bytes of TEXT, and then the end. */
static bool is_accepted(uint64_t kind, const char *text, size_t length, bool with_fd, bool for_inspector)
{
    const size_t header = offsetof(struct config_message, text);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    AUTO_FD int ours = ends[0], theirs = ends[1], file = fd_from_bytes("item", "", 0);
    struct config_message message = {.kind = kind};
    memcpy(message.text, text, length);
    assert_int_equal(fd_send(ours, &message, header + length, &file, with_fd), 0);
    assert_int_equal(fd_send(ours, &(struct config_message){.kind = CONFIG_END}, header + 1, NULL, 0), 0);
    struct server_config config = SERVER_CONFIG_EMPTY;
    struct error err;
    int result = server_config_receive(&config, theirs, for_inspector, &err);
    arena_free(&config.arena);
    return result == 0;
}

TEST(only_the_inspecting_gateway_takes_a_secret)
{
    assert_true(is_accepted(CONFIG_SECRET, "", 1, true, true));
    assert_false(is_accepted(CONFIG_SECRET, "", 1, true, false));
}

TEST(a_malformed_item_is_refused)
{
    assert_true(is_accepted(CONFIG_ALLOW, "a.test", sizeof "a.test", false, false));
    assert_false(is_accepted(CONFIG_ALLOW, "a.test", strlen("a.test"), false, false));
    assert_false(is_accepted(CONFIG_ALLOW, "a.test", 0, false, false));
    assert_false(is_accepted(CONFIG_ALLOW, "a.test", sizeof "a.test", true, false));
    assert_false(is_accepted(CONFIG_KINDS, "", 1, false, false));
    assert_true(is_accepted(CONFIG_DNS, "", 1, true, false));
    assert_false(is_accepted(CONFIG_DNS, "", 1, false, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_inspecting_gateway_takes_a_secret),
        cmocka_unit_test(a_malformed_item_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
