/* Planning, on a tree of the test's own, with no namespace. */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/planner.h"

struct fixture {
    struct arena arena;
    const char *base;
    struct caller caller;
    struct policy policy;
    struct plan plan;
};

static const char *at(struct fixture *fixture, const char *name)
{
    return path_join(&fixture->arena, fixture->base, name);
}

static void make_file(struct fixture *fixture, const char *name, const char *text)
{
    AUTO_FD int fd = open(at(fixture, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
}

static int set_up(void **state)
{
    static const char *const directories[] = {"home", "work", "work/a", "work/a/b", "data", "data/inner"};
    struct fixture *fixture = *state = memory_alloc(sizeof *fixture);
    fixture->base = mkdtemp(arena_copy(&fixture->arena, "/tmp/tooljail-unit.XXXXXX"));
    for (size_t i = 0; i < COUNT(directories); i++)
        assert_int_equal(mkdir(at(fixture, directories[i]), 0755), 0);
    fixture->caller = (struct caller){.jail_name = "ada",
                                      .home = at(fixture, "home"),
                                      .real_home = at(fixture, "home"),
                                      .cwd = at(fixture, "work"),
                                      .state = at(fixture, "state")};
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    int status = nftw(fixture->base, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    plan_free(&fixture->plan);
    policy_free(&fixture->policy);
    arena_free(&fixture->arena);
    free(fixture);
    return status;
}

static const struct plan *plan_for(struct fixture *fixture, const char *policy)
{
    struct error err;
    make_file(fixture, "policy.yaml", policy);
    struct policy_request request = {.home = fixture->caller.home, .cwd = fixture->caller.cwd};
    LIST_ADD(&fixture->arena, &request.names, at(fixture, "policy.yaml"));
    assert_int_equal(policy_load(&fixture->policy, &request, &err), 0);
    struct plan_request wanted = {.policy = &fixture->policy,
                                  .caller = &fixture->caller,
                                  .environment = (char *[]){NULL},
                                  .resolver = "::1"};
    if (plan_build(&fixture->plan, &wanted, &err) < 0)
        fail_msg("%s", err.message);
    return &fixture->plan;
}

TEST(the_innermost_grant_counts_and_a_repeated_one_is_dropped)
{
    struct fixture *fixture = *state;
    const struct plan *plan = plan_for(fixture, "filesystem: {read: [data], write: [data/inner, work/a]}");
    assert_int_equal(plan_mount_at(plan, at(fixture, "data/x"))->kind, MOUNT_READ);
    assert_int_equal(plan_mount_at(plan, at(fixture, "data/inner/x"))->kind, MOUNT_WRITE);
    assert_false(plan_mount_at(plan, at(fixture, "data/inner"))->make_point);
    assert_string_equal(plan_mount_at(plan, at(fixture, "work/a/x"))->path, plan->workdir);
    assert_int_equal(plan_mount_at(plan, at(fixture, "data-x"))->kind, MOUNT_SKELETON);
    assert_int_equal(plan_mount_at(plan, at(fixture, "home/x"))->kind, MOUNT_SCRATCH);
}

TEST(a_hidden_path_needs_a_mask_only_where_it_would_show)
{
    struct fixture *fixture = *state;
    make_file(fixture, "home/.netrc", "");
    make_file(fixture, "work/a/b/key", "");
    const struct plan *plan = plan_for(fixture, "workdir: {hide: ['**/key'], protect: [a/b/key]}");
    assert_null(plan_mask_at(plan, at(fixture, "home/.netrc")));
    assert_non_null(plan_hides(plan, at(fixture, "home/.netrc")));
    assert_true(plan_mask_at(plan, at(fixture, "work/a/b/key"))->rule->hides);
    assert_non_null(plan_pin_at(plan, at(fixture, "work/a")));
    assert_non_null(plan_pin_at(plan, at(fixture, "work/a/b")));
    assert_int_equal(plan->pins.count, 2);
}

TEST(an_absent_name_is_protected_only_if_its_parent_exists)
{
    struct fixture *fixture = *state;
    const struct plan *plan = plan_for(fixture, "workdir: {protect: [a/new, absent/new, '*/*.mk']}");
    assert_non_null(plan_absent_name_at(plan, at(fixture, "work/a/new")));
    assert_non_null(plan_absent_name_at(plan, at(fixture, "work/a/rules.mk")));
    assert_null(plan_absent_name_at(plan, at(fixture, "work/absent/new")));
    assert_null(plan_absent_name_at(plan, at(fixture, "work/.git/config")));
    assert_null(plan_absent_name_at(plan, at(fixture, "work/a/b/rules.mk")));
}

TEST(no_link_leads_out_of_the_root)
{
    struct fixture *fixture = *state;
    AUTO_FD int root = open(fixture->base, O_PATH | O_CLOEXEC);
    assert_int_equal(symlink("/../../data", at(fixture, "work/absolute")), 0);
    assert_int_equal(symlink("../../../../etc/passwd", at(fixture, "work/relative")), 0);
    assert_int_equal(symlink("loop", at(fixture, "work/loop")), 0);
    for (int stepwise = 0; stepwise < 2; stepwise++) {
        struct resolver resolver = {.root = root, .no_automount = stepwise};
        struct resolved found;
        resolve_path(&found, &resolver, "/work/absolute/inner/../inner");
        assert_string_equal(found.path, "/data/inner");
        assert_true(!found.error && S_ISDIR(found.status.st_mode));
        resolve_path(&found, &resolver, "/work/relative");
        assert_string_equal(found.path, "/etc/passwd");
        assert_int_equal(found.error, ENOENT);
        resolve_path(&found, &resolver, "/work/loop");
        assert_int_equal(found.error, ELOOP);
        resolver.keep_last = true;
        resolve_path(&found, &resolver, "/work/loop");
        assert_true(S_ISLNK(found.status.st_mode));
    }
}

/* Each subset of the directories is a table, and each lookup in it must agree with a scan. */
static void lookups_find_what_lies_above_at_any_depth(void **state)
{
    (void)state;
    static const char *const sorted[] = {"/", "/a", "/a/a", "/a/a/x/x", "/a/long-name", "/a/x", "/a-x", "/b"};
    static const char *const tails[] = {"", "/a", "/x", "/x/x/x/x/x/x/x/x", "/z/x", "x", "x/x"};
    static const struct rule rule = {0};
    for (unsigned subset = 0; subset < 1U << COUNT(sorted); subset++) {
        AUTO_ARENA struct arena arena = {0};
        struct string_list list = {0};
        struct plan plan = {0};
        for (size_t i = 0; i < COUNT(sorted); i++) {
            if (!(subset & 1U << i))
                continue;
            LIST_ADD(&arena, &list, sorted[i]);
            LIST_ADD(&arena, &plan.absent_names, (struct absent_name){sorted[i], sorted[i], "x", &rule});
        }
        for (size_t n = 0; n < COUNT(sorted) * COUNT(tails); n++) {
            char *path = arena_printf(&arena, "%s%s", sorted[n / COUNT(tails)], tails[n % COUNT(tails)]);
            path_clean(path);
            const char *innermost = NULL;
            bool is_forbidden = false;
            for (size_t i = 0; i < list.count; i++) {
                if (path_within(path, list.items[i]))
                    innermost = list.items[i];
                is_forbidden |= path_within(path, path_join(&arena, list.items[i], "x"));
            }
            assert_ptr_equal(plan_list_above(&list, path), innermost);
            /* That search stops short of the root, which is read-only. */
            if (!(subset & 1))
                assert_int_equal(plan_absent_name_above(&plan, path) != NULL, is_forbidden);
        }
    }
}

#define WITH_TREE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TREE(the_innermost_grant_counts_and_a_repeated_one_is_dropped),
        WITH_TREE(a_hidden_path_needs_a_mask_only_where_it_would_show),
        WITH_TREE(an_absent_name_is_protected_only_if_its_parent_exists),
        WITH_TREE(no_link_leads_out_of_the_root),
        cmocka_unit_test(lookups_find_what_lies_above_at_any_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
