/* git's index: bits that are set can be cleared again, and the names stay. */
#include "fuzz.h"

#include "audit/git_index.h"

enum {
    SHA1_SIZE = 20
};

static bool flip(void *owner, const char *name, bool is_set)
{
    buffer_printf(owner, "%s\n", name);
    return !is_set;
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer given = {0}, flipped = {0}, restored = {0}, names = {0}, names_again = {0};
    buffer_add(&given, bytes, length);
    if (!git_index_rewrite(&flipped, &given, SHA1_SIZE, flip, &names))
        return false;
    CHECK(git_index_rewrite(&restored, &flipped, SHA1_SIZE, flip, &names_again));
    CHECK(restored.length <= given.length);
    fuzz_check_same(buffer_text(&names), buffer_text(&names_again));
    return true;
}
