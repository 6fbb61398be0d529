/* git's index: bits that are set can be cleared again, and the entries stay. */
#include "fuzz.h"

#include "sandbox/plan/git_index.h"

enum {
    SHA1_SIZE = 20
};

static bool flip(void *owner, const char *name, bool is_set)
{
    buffer_printf(owner, "%s\n", name);
    return !is_set;
}

static void list(void *owner, const char *name, mode_t mode, const uint8_t *hash)
{
    buffer_printf(owner, "%o %02x %s\n", mode, hash[SHA1_SIZE - 1], name);
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer given = {0}, flipped = {0}, restored = {0}, names = {0}, names_again = {0};
    buffer_add(&given, bytes, length);
    AUTO_BUFFER struct buffer entries = {0}, entries_again = {0};
    bool is_whole = git_index_each(&given, SHA1_SIZE, list, &entries);
    if (!git_index_rewrite(&flipped, &given, SHA1_SIZE, flip, &names))
        return false;
    CHECK(git_index_rewrite(&restored, &flipped, SHA1_SIZE, flip, &names_again));
    CHECK(restored.length <= given.length);
    fuzz_check_same(buffer_text(&names), buffer_text(&names_again));
    if (is_whole && git_index_each(&restored, SHA1_SIZE, list, &entries_again))
        fuzz_check_same(buffer_text(&entries), buffer_text(&entries_again));
    return true;
}
