/* The walk of a staged layer, on a tree of the test's own. */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "stage/files.h"

TEST(a_walk_ends_at_its_deadline)
{
    AUTO_ARENA struct arena arena = {0};
    char path[] = "/tmp/test_stage.XXXXXX";
    assert_non_null(mkdtemp(path));
    AUTO_FD int root = open(path, O_PATH | O_CLOEXEC);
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_walk_ends_at_its_deadline)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
