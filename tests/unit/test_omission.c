/* The notes at the top of a patch, which ledgers store as text. */
#include "lib/base/memory.h"
#include "lib/result/omission.h"
#include "unit.h"

/* As 0.1.0 wrote them. Never change one: a fork of an old run reads it. */
static const struct {
    const char *line;
    enum omission omission;
    bool is_in_rest;
} stored[] = {
    {"# not in this patch, as it is git's own: a\n", OMISSION_GIT_FILE, true},
    {"# not in this patch, as it is a directory: a\n", OMISSION_DIRECTORY, true},
    {"# not in this patch, the mode 640: a\n", OMISSION_MODE, true},
    {"# not in this patch, that anyone may write to it: a\n", OMISSION_WORLD_WRITABLE, true},
    {"# not in this patch, the removal of a special file: a\n", OMISSION_SPECIAL_FILE, false},
    {"# not in this patch, as it is over 256 MiB: a\n", OMISSION_TOO_LARGE, false},
    {"# not in this patch, as it is among the largest of over 1 GiB of files: a\n", OMISSION_OVER_TOTAL,
     false},
    {"# not in this patch, as it has over 16 million lines: a\n", OMISSION_TOO_MANY_LINES, false},
    {"# not in this patch, as it has changed again since: a\n", OMISSION_SUPERSEDED, false},
    {"# not in this patch, a conflict with a later change: a\n", OMISSION_CONFLICT, false},
    {"# not in this patch, as the service gave none: a\n", OMISSION_WHOLE_PATCH, false},
};

TEST(each_note_is_written_and_read_as_it_is_stored)
{
    for (size_t i = 0; i < COUNT(stored); i++) {
        AUTO_BUFFER struct buffer note = {0};
        omission_add_note(&note, stored[i].omission, 0640, "a");
        assert_string_equal(note.data, stored[i].line);
        assert_int_equal(omission_read_notes(stored[i].line), stored[i].omission);
        assert_int_equal((stored[i].omission & OMISSIONS_IN_REST) != 0, stored[i].is_in_rest);
    }
}

TEST(only_the_notes_at_the_top_count)
{
    assert_int_equal(omission_read_notes(""), OMISSION_NONE);
    assert_int_equal(omission_read_notes("# not in this patch, the mode 711: ./\n"
                                         "# not in this patch, as it is over 256 MiB: \"the mode 1\"\n"
                                         "diff --git a/a b/a\n"
                                         "# not in this patch, as it is a directory: a\n"),
                     OMISSION_MODE | OMISSION_TOO_LARGE);
}

TEST(an_unknown_or_truncated_note_is_not_in_the_rest)
{
    assert_int_equal(omission_read_notes("# not in this patch, as it is new: a\n"), OMISSION_UNKNOWN);
    assert_int_equal(omission_read_notes("# not in this patch, as it is git's"), OMISSION_UNKNOWN);
    assert_false(OMISSION_UNKNOWN & OMISSIONS_IN_REST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_note_is_written_and_read_as_it_is_stored),
        cmocka_unit_test(only_the_notes_at_the_top_count),
        cmocka_unit_test(an_unknown_or_truncated_note_is_not_in_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
