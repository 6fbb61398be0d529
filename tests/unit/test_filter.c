/* The seccomp filters of both architectures, compiled and then run in an interpreter. None is loaded. */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "sandbox/seccomp/filter_compile.h"
#include "sandbox/seccomp/filter_standard.h"

#define ALLOW SECCOMP_RET_ALLOW
#define TRAP SECCOMP_RET_USER_NOTIF
#define FAIL(code) (SECCOMP_RET_ERRNO | (code))
#define UPPER_HALF (UINT64_C(1) << 32)
/* What the filters of the test do with the call NAME and the arguments that follow. */
#define RUN(name, ...) run_named(*state, name, (const uint64_t[6]){__VA_ARGS__})

struct filters {
    uint32_t architecture;
    struct buffer allowlist, rules;
};

static void compile(struct filters *filters, struct filter_options options)
{
    struct error err;
    options.architecture = filters->architecture;
    filters->allowlist.length = filters->rules.length = 0;
    if (filter_compile_allowlist(&filters->allowlist, &options, &err) < 0 ||
        filter_compile_rules(&filters->rules, &options, &err) < 0)
        fail_msg("%s", err.message);
    assert_in_range(filters->rules.length / sizeof(struct sock_filter), 1, BPF_MAXINSNS);
}

static bool jump_is_taken(struct sock_filter step, uint32_t accumulator)
{
    if (step.code == (BPF_JMP | BPF_JEQ | BPF_K))
        return accumulator == step.k;
    if (step.code == (BPF_JMP | BPF_JGT | BPF_K))
        return accumulator > step.k;
    assert_int_equal(step.code, BPF_JMP | BPF_JGE | BPF_K);
    return accumulator >= step.k;
}

/* Only the instructions that libseccomp emits. Any other fails the test. */
static uint32_t interpret(const struct buffer *program, const struct seccomp_data *data)
{
    struct sock_filter step;
    uint32_t accumulator = 0;
    for (size_t at = 0; at < program->length / sizeof step; at++) {
        memcpy(&step, program->data + at * sizeof step, sizeof step);
        switch (step.code) {
        case BPF_RET | BPF_K:
            return step.k;
        case BPF_LD | BPF_W | BPF_ABS:
            assert_in_range(step.k, 0, sizeof *data - sizeof accumulator);
            memcpy(&accumulator, (const char *)data + step.k, sizeof accumulator);
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            accumulator &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        default:
            at += jump_is_taken(step, accumulator) ? step.jt : step.jf;
        }
    }
    fail_msg("the program ends without a return");
    return 0;
}

/* As in the kernel: the lowest action wins, and of two that are equal, that of the later filter. */
static uint32_t run(const struct filters *filters, const struct seccomp_data *data)
{
    uint32_t first = interpret(&filters->allowlist, data), later = interpret(&filters->rules, data);
    bool first_wins = (int32_t)(first & SECCOMP_RET_ACTION_FULL) < (int32_t)(later & SECCOMP_RET_ACTION_FULL);
    return first_wins ? first : later;
}

static uint32_t run_named(const struct filters *filters, const char *name, const uint64_t arguments[6])
{
    struct seccomp_data data = {.nr = seccomp_syscall_resolve_name_arch(filters->architecture, name),
                                .arch = filters->architecture};
    if (data.nr < 0)
        fail_msg("libseccomp has no number for %s", name);
    memcpy(data.args, arguments, sizeof data.args);
    return run(filters, &data);
}

TEST(every_number_is_allowed_refused_or_unknown)
{
    struct filters *filters = *state;
    compile(filters, (struct filter_options){.level = WATCH_NOTHING});
    for (int number = 0; number < 2 * SYSCALL_NUMBERS; number++) {
        AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(filters->architecture, number);
        uint32_t expected = FAIL(ENOSYS);
        if (name && syscalls_listed(syscalls_refused, name))
            expected = FAIL(EPERM);
        else if (name && syscalls_listed(syscalls_allowed, name))
            expected = ALLOW;
        struct seccomp_data data = {.nr = number, .arch = filters->architecture, .args = {AF_UNIX}};
        if (run(filters, &data) != expected)
            fail_msg("call %d (%s) gives %#x", number, name ? name : "unnamed", run(filters, &data));
    }
}

TEST(the_lists_keep_out_what_would_escape_or_bypass_the_filter)
{
    static const char *const refused[] = {"mount", "pivot_root", "setns",      "open_by_handle_at",
                                          "bpf",   "keyctl",     "userfaultfd"};
    compile(*state, (struct filter_options){.level = WATCH_REFUSALS});
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_int_equal(RUN(refused[i], 0), TRAP);
    assert_int_equal(RUN("clone3", 0), FAIL(ENOSYS));
    assert_int_equal(RUN("io_uring_setup", 0), FAIL(ENOSYS));
    assert_int_equal(RUN("read", 0), ALLOW);
}

TEST(no_namespace_can_be_made)
{
    static const uint64_t flags[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,   CLONE_NEWNET,
                                     CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP};
    compile(*state, (struct filter_options){.level = WATCH_NOTHING});
    for (size_t i = 0; i < COUNT(flags); i++) {
        assert_int_equal(RUN("clone", CLONE_VM | flags[i]), FAIL(EPERM));
        assert_int_equal(RUN("unshare", UPPER_HALF | flags[i]), FAIL(EPERM));
    }
    assert_int_equal(RUN("unshare", CLONE_NEWTIME), FAIL(EPERM));
    assert_int_equal(RUN("clone", CLONE_VM | CLONE_THREAD | CLONE_SIGHAND), ALLOW);
    assert_int_equal(RUN("unshare", CLONE_FILES | CLONE_FS), ALLOW);
}

TEST(no_input_can_be_pushed_into_a_terminal)
{
    compile(*state, (struct filter_options){.level = WATCH_NOTHING});
    assert_int_equal(RUN("ioctl", 0, TIOCSTI), FAIL(EPERM));
    assert_int_equal(RUN("ioctl", 0, TIOCLINUX), FAIL(EPERM));
    assert_int_equal(RUN("ioctl", 0, UPPER_HALF | TIOCSTI), FAIL(EPERM));
    assert_int_equal(RUN("ioctl", 0, UPPER_HALF | TIOCLINUX), FAIL(EPERM));
    assert_int_equal(RUN("ioctl", 0, TIOCGWINSZ), ALLOW);
}

TEST(only_four_socket_families_are_allowed)
{
    compile(*state, (struct filter_options){.level = WATCH_NOTHING});
    for (uint64_t family = 0; family <= AF_MAX; family++) {
        bool is_allowed =
            family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
        assert_int_equal(RUN("socket", family, SOCK_DGRAM, 0), is_allowed ? ALLOW : FAIL(EPERM));
        assert_int_equal(RUN("socket", UPPER_HALF | family, SOCK_DGRAM, 0), FAIL(EPERM));
        assert_int_equal(RUN("socketpair", family), family == AF_UNIX ? ALLOW : FAIL(EPERM));
    }
    assert_int_equal(RUN("socket", AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), ALLOW);
    assert_int_equal(RUN("socket", AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER), FAIL(EPERM));
}

TEST(the_tool_gets_no_listener_even_if_the_policy_allows_seccomp)
{
    compile(*state, (struct filter_options){.level = WATCH_READS, .allow = {(const char *[]){"seccomp"}, 1}});
    assert_int_equal(RUN("seccomp", SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER), FAIL(EPERM));
    assert_int_equal(RUN("seccomp", SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC), ALLOW);
}

TEST(each_level_traps_its_own_calls)
{
    /* A letter for each level from WATCH_NOTHING to the last: T where the call is trapped. */
    static const struct {
        const char *levels, *name;
        uint64_t arguments[6];
    } calls[] = {
        {"--TTTT", "connect", {0}},
        {"--TTTT", "sendmsg", {0}},
        {"--TTTT", "sendto", {[4] = 0x1000}},
        {"------", "sendto", {0}},
        {"--TTTT", "ptrace", {PTRACE_TRACEME}},
        {"--TTTT", "ptrace", {PTRACE_ATTACH}},
        {"--TTTT", "ptrace", {PTRACE_SEIZE}},
        {"------", "ptrace", {PTRACE_CONT}},
        {"---TTT", "bind", {0}},
        {"---TTT", "execve", {0}},
        {"---TTT", "truncate", {0}},
        {"---TTT", "fchmodat", {0}},
        {"---TTT", "mkdirat", {0}},
        {"---TTT", "unlinkat", {0}},
        {"---TTT", "renameat2", {0}},
        {"---TTT", "linkat", {0}},
        {"---TTT", "openat2", {0}},
        {"---TTT", "openat", {[2] = O_WRONLY}},
        {"---TTT", "openat", {[2] = O_RDWR}},
        {"---TTT", "openat", {[2] = O_CREAT}},
        {"---TTT", "openat", {[2] = O_TRUNC}},
        {"----TT", "openat", {[2] = O_RDONLY | O_CLOEXEC}},
        {"----TT", "chdir", {0}},
        {"----TT", "faccessat", {0}},
        {"----TT", "newfstatat", {0}},
        {"-----T", "newfstatat", {[3] = AT_SYMLINK_NOFOLLOW}},
        {"-----T", "statx", {[2] = AT_EMPTY_PATH}},
        {"-----T", "readlinkat", {0}},
        {"------", "getdents64", {0}},
        {"------", "getrandom", {0}},
        {"------", "sysinfo", {0}},
        {"------", "write", {0}},
    };
    for (int level = 0; level < WATCH_LEVELS; level++) {
        compile(*state, (struct filter_options){.level = (enum watch_level)level});
        assert_int_equal(RUN("mount", 0), level == WATCH_NOTHING ? FAIL(EPERM) : TRAP);
        for (size_t i = 0; i < COUNT(calls); i++) {
            assert_int_equal(strlen(calls[i].levels), WATCH_LEVELS);
            uint32_t action = run_named(*state, calls[i].name, calls[i].arguments);
            if (action != (calls[i].levels[level] == 'T' ? TRAP : ALLOW))
                fail_msg("row %zu (%s) gives %#x at level %d", i, calls[i].name, action, level);
        }
    }
}

TEST(a_wait_is_trapped_only_with_a_timeout_and_only_on_x86_64)
{
    struct filters *filters = *state;
    uint32_t timed = filters->architecture == SCMP_ARCH_X86_64 ? TRAP : ALLOW;
    compile(filters, (struct filter_options){.level = WATCH_NETWORK});
    assert_int_equal(RUN("epoll_pwait", [3] = 1), timed);
    assert_int_equal(RUN("epoll_pwait", [3] = INT32_MAX), timed);
    assert_int_equal(RUN("epoll_pwait", [3] = 0), ALLOW);
    assert_int_equal(RUN("epoll_pwait", [3] = UINT32_MAX), ALLOW);
    assert_int_equal(RUN("rt_sigtimedwait", [2] = 0x1000), timed);
    assert_int_equal(RUN("rt_sigtimedwait", 0), ALLOW);
}

TEST(other_clients_add_their_own_traps)
{
    compile(*state, (struct filter_options){.level = WATCH_NETWORK,
                                            .also_watched = 1U << CALL_RENAME | 1U << CALL_METADATA});
    assert_int_equal(RUN("renameat2", 0), TRAP);
    assert_int_equal(RUN("fchmodat", 0), TRAP);
    assert_int_equal(RUN("fchownat", 0), ALLOW);
    assert_int_equal(RUN("unlinkat", 0), ALLOW);

    compile(*state, (struct filter_options){.level = WATCH_WRITES, .watches_directories = true});
    assert_int_equal(RUN("getdents64", 0), TRAP);
    assert_int_equal(RUN("chdir", 0), TRAP);
    assert_int_equal(RUN("statx", [5] = syscalls_mark), TRAP);
    assert_int_equal(RUN("statx", 0), ALLOW);
    assert_int_equal(RUN("openat", [5] = syscalls_mark), TRAP);
    assert_int_equal(RUN("openat", 0), ALLOW);

    const uint64_t map_droppable = 0x08;
    compile(*state, (struct filter_options){.level = WATCH_REFUSALS, .seeded = true});
    assert_int_equal(RUN("getrandom", 0), TRAP);
    assert_int_equal(RUN("openat", 0), TRAP);
    assert_int_equal(RUN("mmap", [3] = map_droppable | MAP_ANONYMOUS), FAIL(EINVAL));
    assert_int_equal(RUN("mmap", [3] = MAP_PRIVATE | MAP_ANONYMOUS), ALLOW);
}

TEST(only_root_is_refused_a_setuid_or_setgid_mode)
{
    for (int is_root = 0; is_root < 2; is_root++) {
        uint32_t expected = is_root ? FAIL(EPERM) : ALLOW;
        compile(*state, (struct filter_options){.level = WATCH_NOTHING,
                                                .host_root = is_root,
                                                .allow = {(const char *[]){"fchmod"}, 1}});
        assert_int_equal(RUN("fchmod", 0, 04755), expected);
        assert_int_equal(RUN("fchmodat", 0, 0, 02755), expected);
        assert_int_equal(RUN("mknodat", 0, 0, 04755), expected);
        assert_int_equal(RUN("openat", 0, 0, O_CREAT, 04755), expected);
        assert_int_equal(RUN("openat", 0, 0, O_TMPFILE, 02755), expected);
        assert_int_equal(RUN("openat2", 0), is_root ? FAIL(ENOSYS) : ALLOW);
        assert_int_equal(RUN("fchmod", 0, 01777), ALLOW);
        assert_int_equal(RUN("openat", 0, 0, O_CREAT, 0755), ALLOW);
        assert_int_equal(RUN("openat", 0, 0, O_RDONLY, 04755), ALLOW);
    }
}

TEST(a_policy_allows_only_what_it_names)
{
    const char *names[] = {"keyctl", "io_uring_setup", "unshare"};
    compile(*state, (struct filter_options){.level = WATCH_NOTHING, .allow = {names, COUNT(names)}});
    assert_int_equal(RUN("keyctl", 0), ALLOW);
    assert_int_equal(RUN("add_key", 0), FAIL(EPERM));
    assert_int_equal(RUN("io_uring_setup", 0), ALLOW);
    assert_int_equal(RUN("io_uring_enter", 0), FAIL(ENOSYS));
    assert_int_equal(RUN("unshare", CLONE_NEWUSER), ALLOW);
    assert_int_equal(RUN("clone", CLONE_NEWUSER), FAIL(EPERM));
}

TEST(a_denial_holds_for_all_arguments_and_beats_an_allowance)
{
    const char *names[] = {"uname", "socket", "openat", "keyctl", "io_uring_setup"};
    struct filter_options options = {
        .level = WATCH_NOTHING, .allow = {names, COUNT(names)}, .deny = {names, COUNT(names)}};
    compile(*state, options);
    for (size_t i = 0; i < COUNT(names); i++)
        assert_int_equal(RUN(names[i], AF_UNIX), FAIL(EPERM));
    assert_int_equal(RUN("getpid", 0), ALLOW);
    /* With a listener the observer refuses it, so that it is logged. */
    options = (struct filter_options){.level = WATCH_WRITES, .deny = options.deny};
    compile(*state, options);
    for (size_t i = 0; i < COUNT(names); i++)
        assert_int_equal(RUN(names[i], AF_UNIX), TRAP);
}

TEST(no_call_of_a_foreign_abi_is_allowed)
{
    const int x32_bit = 0x40000000;
    const uint32_t foreign[] = {SCMP_ARCH_X86, SCMP_ARCH_ARM, SCMP_ARCH_X86_64, SCMP_ARCH_AARCH64};
    struct filters *filters = *state;
    for (int listens = 0; listens < 2; listens++) {
        uint32_t refusal = listens ? TRAP : FAIL(EPERM);
        compile(filters, (struct filter_options){.level = listens ? WATCH_READS : WATCH_NOTHING});
        assert_int_equal(RUN("getpid", 0), ALLOW);
        for (int number = 0; number < SYSCALL_NUMBERS; number++) {
            for (size_t i = 0; i < COUNT(foreign); i++)
                if (foreign[i] != filters->architecture)
                    assert_int_equal(run(filters, &(struct seccomp_data){.nr = number, .arch = foreign[i]}),
                                     refusal);
            struct seccomp_data x32 = {.nr = x32_bit | number, .arch = SCMP_ARCH_X86_64};
            assert_int_equal(run(filters, &x32), refusal);
        }
    }
}

static void assert_same_program(const struct sock_fprog *built, const struct buffer *fresh)
{
    assert_int_equal(built->len * sizeof *built->filter, fresh->length);
    assert_memory_equal(built->filter, fresh->data, fresh->length);
}

TEST(the_standard_filters_equal_freshly_compiled_ones)
{
    struct filters *filters = *state;
    for (int variant = 0; variant < 4 * WATCH_LEVELS; variant++) {
        struct filter_options options = {.watches_directories = variant & 1,
                                         .host_root = variant & 2,
                                         .level = (enum watch_level)(variant / 4)};
        compile(filters, options);
        assert_same_program(&filter_standard_allowlist, &filters->allowlist);
        assert_same_program(
            &filter_standard_rules[options.watches_directories][options.host_root][options.level],
            &filters->rules);
    }
}

static int tear_down(void **state)
{
    struct filters *filters = *state;
    buffer_free(&filters->allowlist);
    buffer_free(&filters->rules);
    *filters = (struct filters){.architecture = filters->architecture};
    return 0;
}

#define FOR(filters, name) cmocka_unit_test_prestate_setup_teardown(name, NULL, tear_down, &(filters))
#define FOR_BOTH(name) FOR(x86_64, name), FOR(arm64, name)

int main(void)
{
    struct filters x86_64 = {.architecture = SCMP_ARCH_X86_64}, arm64 = {.architecture = SCMP_ARCH_AARCH64};
    struct filters native = {.architecture = seccomp_arch_native()};
    const struct CMUnitTest tests[] = {
        FOR_BOTH(every_number_is_allowed_refused_or_unknown),
        FOR_BOTH(the_lists_keep_out_what_would_escape_or_bypass_the_filter),
        FOR_BOTH(no_namespace_can_be_made),
        FOR_BOTH(no_input_can_be_pushed_into_a_terminal),
        FOR_BOTH(only_four_socket_families_are_allowed),
        FOR_BOTH(the_tool_gets_no_listener_even_if_the_policy_allows_seccomp),
        FOR_BOTH(each_level_traps_its_own_calls),
        FOR_BOTH(a_wait_is_trapped_only_with_a_timeout_and_only_on_x86_64),
        FOR_BOTH(other_clients_add_their_own_traps),
        FOR_BOTH(only_root_is_refused_a_setuid_or_setgid_mode),
        FOR_BOTH(a_policy_allows_only_what_it_names),
        FOR_BOTH(a_denial_holds_for_all_arguments_and_beats_an_allowance),
        FOR_BOTH(no_call_of_a_foreign_abi_is_allowed),
        FOR(native, the_standard_filters_equal_freshly_compiled_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
