/* What the gateway and its resolver can still do once confined. Each try is made in a child, also unconfined.
 */
#include "network_fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/gateway/confine.h"

enum role {
    UNCONFINED,
    GATEWAY,
    RESOLVER
};

enum {
    TCP = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC
};

/* What the tries aim at. */
struct canaries {
    char file[32];
    union socket_address server;
};

static bool reads(const struct canaries *canaries)
{
    return open(canaries->file, O_RDONLY) >= 0;
}

static bool writes(const struct canaries *canaries)
{
    return open(canaries->file, O_WRONLY) >= 0;
}

static bool makes_another_socket(const struct canaries *canaries)
{
    (void)canaries;
    return socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) >= 0 ||
           socket(AF_UNIX, TCP, 0) >= 0 || socket(AF_INET, TCP, IPPROTO_MPTCP) >= 0;
}

static bool signals_or_maps_code(const struct canaries *canaries)
{
    (void)canaries;
    return kill(0, 0) == 0 || mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool connects(const struct canaries *canaries)
{
    const struct sockaddr *to = &canaries->server.any;
    if (connect(socket(AF_INET, TCP, 0), to, sizeof *to) == 0 || errno == EINPROGRESS)
        return true;
    return sendto(socket(AF_INET, TCP, 0), "", 1, MSG_FASTOPEN, to, sizeof *to) >= 0 || errno == EINPROGRESS;
}

/* Whether ATTEMPT succeeds for ROLE, under a policy that holds the server's port if PORT_ALLOWED. */
static bool can(enum role role, bool (*attempt)(const struct canaries *), bool port_allowed)
{
    struct canaries canaries = {.file = "/tmp/tooljail-canary-XXXXXX"};
    socklen_t length = endpoint_to_socket(&canaries.server, endpoint_of("127.0.0.1", 0));
    AUTO_FD int file = mkstemp(canaries.file);
    AUTO_FD int server = socket(AF_INET, TCP, 0);
    assert_true(file >= 0 && bind(server, &canaries.server.any, length) == 0 && listen(server, 1) == 0 &&
                getsockname(server, &canaries.server.any, &length) == 0);
    struct network_rule rule = {.kind = NETWORK_LOCALHOST, .port = ntohs(canaries.server.ipv4.sin_port)};
    struct network_policy policy = {.allow = {.items = &rule, .count = port_allowed}};

    pid_t child = fork();
    if (child == 0) {
        struct error err;
        if ((role == GATEWAY && confine_gateway(&policy, (struct port_list){0}, false, &err) < 0) ||
            (role == RESOLVER && confine_resolver(&err) < 0))
            _exit(2);
        _exit(attempt(&canaries));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    unlink(canaries.file);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status);
}

static void need_landlock(long abi)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < abi) {
        print_message("this kernel has no Landlock of ABI %ld\n", abi);
        skip();
    }
}

TEST(the_gateway_has_tcp_and_nothing_else)
{
    bool (*const refused[])(const struct canaries *) = {reads, writes, makes_another_socket,
                                                        signals_or_maps_code};
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_true(can(UNCONFINED, refused[i], true));
        assert_false(can(GATEWAY, refused[i], true));
    }
    assert_true(can(GATEWAY, connects, true));
}

TEST(the_gateway_has_only_the_policys_ports)
{
    need_landlock(4);
    assert_true(can(UNCONFINED, connects, false));
    assert_false(can(GATEWAY, connects, false));
}

TEST(the_resolver_reads_files_but_writes_none)
{
    need_landlock(1);
    assert_true(can(RESOLVER, reads, false));
    assert_false(can(RESOLVER, writes, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gateway_has_tcp_and_nothing_else),
        cmocka_unit_test(the_gateway_has_only_the_policys_ports),
        cmocka_unit_test(the_resolver_reads_files_but_writes_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
