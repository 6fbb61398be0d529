/* Suites: each case that loads has a command and a policy, and its files lie beneath the workdir. */
#include "fuzz.h"

#include <string.h>

#include "documents.h"
#include "lib/base/path.h"
#include "programs/test/fixtures.h"
#include "programs/test/load.h"

static void check_case(const struct test_case *test)
{
    CHECK(*test->name && test->argv.count && test->policy->text[0] == '{');
    for (size_t i = 0; i < test->files.count; i++) {
        const struct case_file *file = &test->files.items[i];
        CHECK(path_within(file->path, TEST_HOST_WORKDIR) && !strstr(file->path, "/../"));
        CHECK(file->content.data[file->content.length] == '\0');
    }
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    const struct caller caller = {.home = "/home/ada", .real_home = "/home/ada", .cwd = "/"};
    const struct string_list names = {(const char *[]){DOCUMENTS_FIRST}, 1}, policies = {0};
    struct case_list cases = {0};
    struct error err = {0};
    documents_set(bytes, length);
    bool taken = suites_load(&cases, &arena, &names, &policies, &caller, &err) == 0;
    CHECK(taken ? cases.count > 0 : err.message[0] != '\0');
    for (size_t i = 0; i < cases.count; i++)
        check_case(&cases.items[i]);
    return taken;
}
