/* Init's two messages: what the supervisor encodes is what init decodes, and anything malformed is refused.
 */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "sandbox/init/spec.h"
#include "sandbox/jail/message.h"

/* A jail and a command that use every part of their messages. A test spoils one thing. */
struct sample {
    struct mount mounts[4];
    struct rule rule;
    struct ruled_path masks[2], pin;
    struct endpoint listener;
    struct range route;
    struct plan plan;
    struct network_plan network;
    struct jail_config config;
    struct policy policy;
    struct jail_command command;
    struct filter_programs filter;

    struct buffer message;
    struct arena arena;
    struct jail_spec jail_spec;
    struct command_spec command_spec;
    struct error err;
};

static int set_up(void **state)
{
    static char *const argv[] = {"sh", "", NULL}, *const environment[] = {"A=b", NULL};
    static const struct jail_terminal terminal = {.size.ws_col = 80};
    struct sample *sample = *state = memory_alloc(sizeof *sample);
    *sample = (struct sample){
        .mounts = {{"/", MOUNT_SKELETON, .type = S_IFDIR},
                   {"/etc/file", MOUNT_FILE, "a\0b", 3, .type = S_IFREG, .make_point = true},
                   {"/home", MOUNT_KEPT_HOME, "/kept", .type = S_IFDIR, .device = 7, .inode = 9},
                   {"/work", MOUNT_WRITE, "/work", .type = S_IFDIR, .staged = true}},
        .rule = {.key = "workdir.hide", .hides = true, .copy = "text"},
        .masks = {{"/work/a/key", &sample->rule}, {"/work/b", &sample->rule}},
        .pin = {"/work/a", &sample->rule},
        .listener = {ADDRESS_LOOPBACK_IPV6, 443},
        .route = {ADDRESS_IPV4(10, 0, 0, 0), ADDRESS_IPV4_OFFSET + 8},
        .plan = {.workdir = "/work",
                 .home = "/home",
                 .hostname = "host",
                 .mounts = {sample->mounts, 4},
                 .masks = {sample->masks, 2},
                 .pins = {&sample->pin, 1}},
        .network = {.socket_count = 7,
                    .listeners = {&sample->listener, 1},
                    .routes = {&sample->route, 1},
                    .relays = true,
                    .publishes = true},
        .config = {&sample->plan, &sample->network, .layers = "/layers", .landlock_abi = 6},
        .policy.require = REQUIRE_AUDIT,
        .command =
            {argv, environment, "/work", {-1, 4, 5}, &terminal, 10, 20, {.policy = &sample->policy}, 0, 0},
    };
    return filter_choose(&sample->filter, &sample->command.filter, WATCH_READS, &sample->err);
}

static int tear_down(void **state)
{
    struct sample *sample = *state;
    filter_programs_free(&sample->filter);
    buffer_free(&sample->message);
    arena_free(&sample->arena);
    free(sample);
    return 0;
}

static int decode_jail(struct sample *sample, size_t length)
{
    return spec_decode_jail(&sample->jail_spec, &sample->arena, sample->message.data, length, &sample->err);
}

static int decode_command(struct sample *sample, size_t length)
{
    return spec_decode_command(&sample->command_spec, &sample->arena, sample->message.data, length,
                               &sample->err);
}

static int pass_jail(struct sample *sample)
{
    sample->message.length = 0;
    message_encode_jail(&sample->message, &sample->config);
    return decode_jail(sample, sample->message.length);
}

static int pass_command(struct sample *sample)
{
    sample->message.length = 0;
    message_encode_command(&sample->message, &sample->command, &sample->filter);
    return decode_command(sample, sample->message.length);
}

static void assert_refused(const struct sample *sample, int status, const char *fault)
{
    assert_int_equal(status, -1);
    if (!strstr(sample->err.message, fault))
        fail_msg("\"%s\" lacks \"%s\"", sample->err.message, fault);
}

static void mounts_and_masks_arrive(void **state)
{
    struct sample *sample = *state;
    const struct jail_spec *spec = &sample->jail_spec;
    assert_int_equal(pass_jail(sample), 0);
    assert_string_equal(spec->hostname, "host");
    assert_string_equal(spec->layers, "/layers");
    assert_string_equal(spec->kept_home, "/kept");
    assert_int_equal(spec->mount_count, 4);
    const struct mount_spec *file = &spec->mounts[1], *home = &spec->mounts[2];
    assert_true(file->kind == INIT_MOUNT_FILE && file->source_length == 3 && file->make_point &&
                !file->writable);
    assert_memory_equal(file->source, "a\0b", 3);
    assert_true(home->kind == INIT_MOUNT_BIND && home->writable && !home->allows_devices && !home->optional);
    assert_true(home->device == 7 && home->inode == 9 && home->type == S_IFDIR && home->owner_only);
    assert_true(file->landlock_rights && file->landlock_rights != home->landlock_rights &&
                spec->landlock_scoped);
    assert_int_equal(spec->mounts[3].kind, INIT_MOUNT_STAGED);
    assert_true(spec->masks.count == 2 && spec->masks.items[1].hides && spec->pins.count == 1);
    assert_string_equal(spec->masks.items[1].copy, "text");
    char name[32];
    assert_string_equal(spec->masks.items[1].copy_name,
                        plan_copy_name(name, &(struct ruled_path){.path = spec->masks.items[1].path}));
    assert_string_equal(spec->pins.items[0].path, "/work/a");
}

static void the_network_arrives_in_the_plans_order(void **state)
{
    struct sample *sample = *state;
    assert_int_equal(pass_jail(sample), 0);
    const struct network_spec *network = &sample->jail_spec.network;
    const struct socket_spec *listener = &network->sockets[NETWORK_SOCKET_FIRST_LISTENER],
                             *relay = listener + 1;
    assert_true(network->routes[0].address.bytes[0] == 10 && network->routes[0].prefix_length == 8);
    assert_int_equal(network->sockets[NETWORK_SOCKET_DNS].kind, INIT_SOCKET_DNS);
    assert_int_equal(network->sockets[NETWORK_SOCKET_DIAG].kind, INIT_SOCKET_DIAG);
    assert_true(listener->address.family == AF_INET6 && listener->address.bytes[15] == 1 &&
                listener->port == 443);
    assert_true(relay[0].address.family == AF_INET && relay[1].address.family == AF_INET6);
    assert_int_equal(relay[NETWORK_RELAY_DIAG].kind, INIT_SOCKET_DIAG);
    assert_int_equal(relay[NETWORK_RELAY_SOCKETS].kind, INIT_SOCKET_PUBLISH);
    /* Init has its own copy of these two. */
    assert_memory_equal(network->sockets[NETWORK_SOCKET_DNS].address.bytes, ((uint8_t[]){INIT_OWN_ADDRESS}),
                        4);
    assert_int_equal(NETWORK_OWN_RANGE.bits, ADDRESS_IPV4_OFFSET + INIT_OWN_PREFIX);
}

static void a_command_arrives(void **state)
{
    struct sample *sample = *state;
    const struct command_spec *spec = &sample->command_spec;
    assert_int_equal(pass_command(sample), 0);
    assert_true(strcmp(spec->argv[0], "sh") == 0 && !*spec->argv[1] && !spec->argv[2]);
    assert_true(strcmp(spec->environment[0], "A=b") == 0 && !spec->environment[1]);
    assert_true(!spec->has_stream[0] && spec->has_stream[1] && spec->terminal->size.ws_col == 80);
    assert_true(spec->processes == 10 && spec->open_files == 20 && !spec->fixed_addresses);
    assert_true(spec->filter.listens && !spec->filter.allowlist.len && !spec->filter.fallback.len);
    assert_int_equal(spec->filter.rules.len * sizeof(struct sock_filter), sample->filter.rules.length);
    assert_memory_equal(spec->filter.rules.filter, sample->filter.rules.data, sample->filter.rules.length);
    assert_string_equal(spec->filter.listener_need, "requires audit");
}

static void a_message_of_any_other_length_is_refused(void **state)
{
    struct sample *sample = *state;
    assert_int_equal(pass_jail(sample), 0);
    for (size_t length = 0; length < sample->message.length; length++)
        assert_int_equal(decode_jail(sample, length), -1);
    assert_refused(sample, decode_jail(sample, sample->message.length + 1), "follow its end");
    assert_int_equal(pass_command(sample), 0);
    for (size_t length = 0; length < sample->message.length; length++)
        assert_int_equal(decode_command(sample, length), -1);
    assert_refused(sample, decode_command(sample, sample->message.length + 1), "follow its end");
}

static void a_path_must_be_clean(void **state)
{
    struct sample *sample = *state;
    const char *too_long = arena_printf(&sample->arena, "/%*s", PATH_MAX - 1, "");
    const char *bad[] = {"", "work", "/work/", "//work", "/work/./a", "/work/..", "/../a", too_long};
    for (size_t i = 0; i < COUNT(bad); i++) {
        sample->pin.path = bad[i];
        assert_refused(sample, pass_jail(sample), "a path is");
    }
    sample->pin.path = "/work/.../.a/a.";
    assert_int_equal(pass_jail(sample), 0);
}

static void a_jail_must_be_consistent(void **state)
{
    struct sample *sample = *state;
    /* Each fault comes before the last in the message. */
    sample->route.bits = ADDRESS_BITS + 1;
    assert_refused(sample, pass_jail(sample), "out of range");
    sample->masks[1].path = "/a";
    assert_refused(sample, pass_jail(sample), "not sorted");
    sample->mounts[0].path = "/a";
    assert_refused(sample, pass_jail(sample), "not the root");
    sample->config.layers = NULL;
    assert_refused(sample, pass_jail(sample), "no layers");
    sample->mounts[1].type |= S_ISUID;
    assert_refused(sample, pass_jail(sample), "file type");
}

static void a_command_needs_rules_outputs_and_a_program(void **state)
{
    struct sample *sample = *state;
    sample->filter.rules.length--;
    assert_refused(sample, pass_command(sample), "wrong size");
    sample->filter.rules.length = 0;
    assert_refused(sample, pass_command(sample), "no rules");
    sample->command.terminal = NULL;
    sample->command.stdio[2] = -1;
    assert_refused(sample, pass_command(sample), "output is missing");
    sample->command.argv += 2;
    assert_refused(sample, pass_command(sample), "command is empty");
}

static void a_count_or_a_length_cannot_reach_past_the_message(void **state)
{
    struct sample *sample = *state;
    const uint64_t huge = UINT64_MAX;
    assert_int_equal(pass_command(sample), 0);
    sample->message.data[2 * sizeof huge] = '\0';
    assert_refused(sample, decode_command(sample, sample->message.length), "holds a NUL");
    memcpy(sample->message.data + sizeof huge, &huge, sizeof huge);
    assert_refused(sample, decode_command(sample, sample->message.length), "no end");
    memcpy(sample->message.data, &huge, sizeof huge);
    assert_refused(sample, decode_command(sample, sample->message.length), "out of range");
}

#define SAMPLE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(mounts_and_masks_arrive),
        SAMPLE_TEST(the_network_arrives_in_the_plans_order),
        SAMPLE_TEST(a_command_arrives),
        SAMPLE_TEST(a_message_of_any_other_length_is_refused),
        SAMPLE_TEST(a_path_must_be_clean),
        SAMPLE_TEST(a_jail_must_be_consistent),
        SAMPLE_TEST(a_command_needs_rules_outputs_and_a_program),
        SAMPLE_TEST(a_count_or_a_length_cannot_reach_past_the_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
