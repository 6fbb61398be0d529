/* The walk of a staged layer, and its fingerprints, on a tree of the test's own. */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/files.h"

static int make_root(char *template)
{
    assert_non_null(mkdtemp(template));
    return open(template, O_PATH | O_CLOEXEC);
}

TEST(a_walk_ends_at_its_deadline)
{
    AUTO_ARENA struct arena arena = {0};
    char path[] = "/tmp/test_stage.XXXXXX";
    AUTO_FD int root = make_root(path);
    assert_return_code(mkdirat(root, "a", 0700), 0);
    struct file_list timely = {.deadline_us = UINT64_MAX}, late = {.deadline_us = clock_now_us() - 1};
    struct error err;
    assert_int_equal(files_list(&timely, &arena, root, "/", &err), 0);
    assert_int_equal(timely.count, 2);
    assert_int_equal(files_list(&late, &arena, root, "/", &err), -1);
    assert_int_equal(err.code, ETIMEDOUT);
    assert_int_equal(late.count, 0);
    assert_int_equal(files_remove(AT_FDCWD, path, &err), 0);
}

TEST(a_walk_ends_where_its_paths_come_to_too_much)
{
    AUTO_ARENA struct arena arena = {0};
    char path[] = "/tmp/test_stage.XXXXXX";
    AUTO_FD int root = make_root(path);
    assert_return_code(mkdirat(root, "a", 0700) | mkdirat(root, "b", 0700) | mkdirat(root, "c", 0700), 0);
    struct file_list roomy = {.path_bytes = FILES_PATH_BYTES - strlen("//a/b/c")},
                     tight = {.path_bytes = FILES_PATH_BYTES - strlen("//a")};
    struct error err;
    assert_int_equal(files_list(&roomy, &arena, root, "/", &err), 0);
    assert_int_equal(roomy.count, 4);
    assert_int_equal(files_list(&tight, &arena, root, "/", &err), -1);
    assert_non_null(strstr(err.message, "256 MiB of paths"));
    assert_int_equal(tight.count, 2);
    assert_int_equal(tight.path_bytes, FILES_PATH_BYTES + strlen("/b")); /* "/c" was never made */
    assert_int_equal(files_remove(AT_FDCWD, path, &err), 0);
}

TEST(a_file_is_read_once_for_all_its_hard_links)
{
    AUTO_ARENA struct arena arena = {0};
    char path[] = "/tmp/test_stage.XXXXXX";
    AUTO_FD int root = make_root(path);
    assert_return_code(mknodat(root, "a", S_IFREG | 0600, 0), 0);
    assert_return_code(linkat(root, "a", root, "b", 0), 0);
    struct file a = {.path = "/a"}, b = {.path = "/b"};
    assert_return_code(files_stat(root, a.path, &a.status) | files_stat(root, b.path, &b.status), 0);
    AUTO_HASHER struct hasher hasher = {.arena = &arena};
    const char *first, *second;
    struct error err;
    assert_int_equal(content_fingerprint(&first, &hasher, root, &a, &err), 0);
    assert_int_equal(files_remove(AT_FDCWD, path, &err), 0); /* so that a second reading would fail */
    assert_int_equal(content_fingerprint(&second, &hasher, root, &b, &err), 0);
    assert_string_equal(first, second);
    content_forget(&hasher);
    assert_int_equal(content_fingerprint(&second, &hasher, root, &b, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_ends_at_its_deadline),
        cmocka_unit_test(a_walk_ends_where_its_paths_come_to_too_much),
        cmocka_unit_test(a_file_is_read_once_for_all_its_hard_links),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
