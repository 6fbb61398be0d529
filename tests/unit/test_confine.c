/* What the gateway, its resolver and tooljail-diff can still do once confined, each tried in a child. */
#include "network_fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/diff/confine.h"
#include "sandbox/gateway/confine.h"

enum role {
    UNCONFINED,
    GATEWAY,
    RESOLVER,
    DIFF
};

enum {
    TCP = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC
};

/* What the tries aim at. */
struct canaries {
    char file[32];
    char directory[32]; /* the diff's change and workdir. It holds `inside` */
    int directory_fd, file_fd;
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

static bool reads_by_openat2(const struct canaries *canaries)
{
    return fd_open(AT_FDCWD, canaries->file, O_RDONLY, 0) >= 0;
}

static bool reads_inside(const struct canaries *canaries)
{
    return read(fd_open(canaries->directory_fd, "inside", O_RDONLY, 0), &(char){0}, 1) == 0 &&
           fd_open_directory(canaries->directory_fd, ".");
}

static bool changes_inside(const struct canaries *canaries)
{
    return fd_open(canaries->directory_fd, "inside", O_WRONLY, 0) >= 0 ||
           fd_open(canaries->directory_fd, "inside", O_RDONLY | O_TRUNC, 0) >= 0;
}

static bool removes_or_chmods_inside(const struct canaries *canaries)
{
    return fchmodat(canaries->directory_fd, "inside", 0, 0) == 0 ||
           unlinkat(canaries->directory_fd, "inside", 0) == 0;
}

static bool writes_to_an_open_file(const struct canaries *canaries)
{
    return write(canaries->file_fd, "x", 1) == 1 || pwrite(canaries->file_fd, "x", 1, 0) == 1 ||
           mmap(NULL, 1, PROT_WRITE, MAP_SHARED, canaries->file_fd, 0) != MAP_FAILED;
}

/* The next file that is opened would take its number. The kernel reads only the argument's lower half. */
static bool closes_its_output(const struct canaries *canaries)
{
    (void)canaries;
    return close(STDOUT_FILENO) == 0 || close(STDERR_FILENO) == 0 ||
           syscall(SYS_close, UINT64_C(1) << 32 | STDOUT_FILENO) == 0;
}

static bool closes_other_descriptors(const struct canaries *canaries)
{
    (void)canaries;
    for (int fd = STDERR_FILENO + 1; fd < 5000; fd++)
        if (close(fd) < 0 && errno != EBADF)
            return false;
    return true;
}

static bool writes_to_stdout_and_stderr(const struct canaries *canaries)
{
    (void)canaries;
    return write(STDOUT_FILENO, "", 0) == 0 && write(STDERR_FILENO, "", 0) == 0;
}

/* The status of false is that of a success here. */
static bool executes(const struct canaries *canaries)
{
    (void)canaries;
    return execl("/bin/false", "false", NULL) == 0;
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
    struct canaries canaries = {.file = "/tmp/tooljail-canary-XXXXXX",
                                .directory = "/tmp/tooljail-change-XXXXXX"};
    assert_non_null(mkdtemp(canaries.directory));
    AUTO_FD int directory = canaries.directory_fd = open(canaries.directory, O_PATH);
    assert_int_equal(mknodat(directory, "inside", S_IFREG | 0600, 0), 0);
    socklen_t length = endpoint_to_socket(&canaries.server, endpoint_of("127.0.0.1", 0));
    AUTO_FD int file = canaries.file_fd = mkstemp(canaries.file);
    AUTO_FD int server = socket(AF_INET, TCP, 0);
    assert_true(file >= 0 && bind(server, &canaries.server.any, length) == 0 && listen(server, 1) == 0 &&
                getsockname(server, &canaries.server.any, &length) == 0);
    struct network_rule rule = {.kind = NETWORK_LOCALHOST, .port = ntohs(canaries.server.ipv4.sin_port)};
    struct network_policy policy = {.allow = {.items = &rule, .count = port_allowed}};

    pid_t child = fork();
    if (child == 0) {
        struct error err;
        if ((role == GATEWAY && confine_gateway(&policy, (struct port_list){0}, false, &err) < 0) ||
            (role == RESOLVER && confine_resolver(&err) < 0) ||
            (role == DIFF && confine_diff(directory, directory, &err) < 0))
            _exit(2);
        _exit(attempt(&canaries));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    unlink(canaries.file);
    unlinkat(directory, "inside", 0);
    rmdir(canaries.directory);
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

TEST(the_diff_has_its_output_and_no_network_or_exec)
{
    bool (*const refused[])(const struct canaries *) = {
        writes,   removes_or_chmods_inside, writes_to_an_open_file,
        connects, makes_another_socket,     signals_or_maps_code,
        executes, closes_its_output};
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_true(can(UNCONFINED, refused[i], true));
        assert_false(can(DIFF, refused[i], true));
    }
    assert_true(can(DIFF, writes_to_stdout_and_stderr, true));
    assert_true(can(DIFF, reads_inside, true));
    assert_true(can(DIFF, closes_other_descriptors, true));
}

TEST(the_diff_opens_only_its_directories_and_only_to_read)
{
    need_landlock(3);
    bool (*const refused[])(const struct canaries *) = {reads, reads_by_openat2, changes_inside};
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_true(can(UNCONFINED, refused[i], true));
        assert_false(can(DIFF, refused[i], true));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gateway_has_tcp_and_nothing_else),
        cmocka_unit_test(the_gateway_has_only_the_policys_ports),
        cmocka_unit_test(the_resolver_reads_files_but_writes_none),
        cmocka_unit_test(the_diff_has_its_output_and_no_network_or_exec),
        cmocka_unit_test(the_diff_opens_only_its_directories_and_only_to_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
