/* When a call that does not require a cgroup asks systemd for a scope, against a made-up cgroup tree. */
#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/limits/login.h"
#include "sandbox/limits/own_limits.h"
#include "sandbox/staging/files.h"

#define SLICE "/user.slice/user-1000.slice"
#define MANAGER SLICE "/user@1000.service"
#define TERMINAL MANAGER "/terminal.scope"

static bool wants_cgroup(const char *name, const char *key, const char *value)
{
    struct policy policy;
    struct error err;
    struct policy_request request = {.names = {&name, 1},
                                     .overrides = {&(struct override){"a flag", key, value}, 1},
                                     .home = "/home/ada",
                                     .cwd = "/"};
    assert_int_equal(policy_load(&policy, &request, &err), 0);
    bool wanted = own_limits_want_cgroup(&policy.limits);
    policy_free(&policy);
    return wanted;
}

static void only_limits_that_a_cgroup_holds_and_default_lacks_want_one(void **state)
{
    (void)state;
    assert_true(wants_cgroup("untrusted", "limits.output", "1K"));
    assert_true(wants_cgroup("default", "limits.memory", "90%"));
    assert_true(wants_cgroup("default", "limits.processes", "8"));
    assert_true(wants_cgroup("default", "limits.cpus", "1"));
    assert_true(wants_cgroup("default", "limits.cpu_time", "1s"));
    assert_false(wants_cgroup("fetch", "limits.wall_time", "1s"));
    assert_false(wants_cgroup("default", "limits.memory", "75%"));
    assert_false(wants_cgroup("default", "limits.memory", "unlimited"));
}

/* In a tree whose one file is FILE, with TEXT. */
static bool may_leave(const char *own, uid_t user, const char *file, const char *text)
{
    static const char *const directories[] = {"/user.slice", SLICE, MANAGER, TERMINAL, "/agent.service"};
    char top[] = "/tmp/tooljail-cgroups.XXXXXX", slice[NAME_MAX];
    struct error err;
    AUTO_FD int tmp = open("/tmp", O_RDONLY | O_CLOEXEC), root = open(mkdtemp(top), O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < COUNT(directories); i++)
        assert_int_equal(mkdirat(root, directories[i] + 1, 0700), 0);
    AUTO_FD int limit = openat(root, file + 1, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_return_code(dprintf(limit, "%s\n", text), 0);
    bool allowed = login_check_leaving(slice, root, own, user, &err) == 0;
    assert_int_equal(files_remove(tmp, path_name(top), &err), 0);
    return allowed;
}

static void only_a_login_of_ones_own_is_left(void **state)
{
    (void)state;
    assert_true(may_leave(TERMINAL, 1000, "/other", ""));
    assert_true(may_leave(TERMINAL, 0, "/other", ""));
    assert_false(may_leave(TERMINAL, 100, "/other", ""));
    assert_false(may_leave("/agent.service", 0, "/other", ""));
    assert_false(may_leave("", 0, "/other", ""));
}

static void no_limit_is_left_behind(void **state)
{
    (void)state;
    assert_true(may_leave(TERMINAL, 1000, TERMINAL "/cpu.max", "max 100000"));
    assert_false(may_leave(TERMINAL, 1000, TERMINAL "/cpu.max", "50000 100000"));
    assert_true(may_leave(TERMINAL, 1000, TERMINAL "/io.max", ""));
    assert_false(may_leave(TERMINAL, 1000, TERMINAL "/io.max", "8:0 rbps=1000 wbps=max"));
    assert_false(may_leave(TERMINAL, 1000, TERMINAL "/pids.max", "50"));
    /* The new scope is beneath these too, but root's is not beneath a user's manager. */
    assert_true(may_leave(TERMINAL, 1000, SLICE "/memory.max", "4096"));
    assert_true(may_leave(TERMINAL, 1000, MANAGER "/memory.max", "4096"));
    assert_false(may_leave(TERMINAL, 0, MANAGER "/memory.max", "4096"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_limits_that_a_cgroup_holds_and_default_lacks_want_one),
        cmocka_unit_test(only_a_login_of_ones_own_is_left),
        cmocka_unit_test(no_limit_is_left_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
