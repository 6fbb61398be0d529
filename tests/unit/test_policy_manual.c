/* The manual page, whose source is the one argument, against the schema table. */
#include "unit.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/policy/schema.h"
#include "lib/policy/shipped.h"

static void assert_has_entry(const char *page, const char *name)
{
    AUTO_BUFFER struct buffer heading = {0};
    buffer_printf(&heading, "\n*%s*\n\t", name);
    if (!strstr(page, heading.data))
        fail_msg("the manual has no entry for %s", name);
}

static void every_key_has_an_entry(void **page)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list keys = {0};
    schema_list_keys(&keys, &arena, &schema_policy, "");
    assert_true(keys.count > 30);
    for (size_t i = 0; i < keys.count; i++) {
        /* A mock's replies have the mock's own keys, and the two lists of settings have the same. */
        const char *key = keys.items[i];
        if (strstr(key, ".replies."))
            key = arena_printf(&arena, "network.mocks%s", strrchr(key, '.'));
        else if (strstr(key, ".toolchain_settings."))
            key = arena_printf(&arena, "inherit.settings%s", strrchr(key, '.'));
        assert_has_entry(*page, key);
    }
}

static void every_shipped_policy_has_an_entry(void **page)
{
    assert_non_null(shipped_policies[0].name);
    for (const struct shipped_document *shipped = shipped_policies; shipped->name; shipped++)
        assert_has_entry(*page, shipped->name);
}

int main(int argc, char **argv)
{
    AUTO_BUFFER struct buffer page = {0};
    AUTO_FD int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    if (buffer_read(&page, fd, SIZE_MAX) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_key_has_an_entry, page.data),
        cmocka_unit_test_prestate(every_shipped_policy_has_an_entry, page.data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
