/* Runs a harness on each file of a corpus. The parser must refuse those named bad-*, and take the others. */
#include "fuzz.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"

static void replay(const char *corpus, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer input = {0};
    /* Not open(2), which a harness may have taken over. */
    FILE *file = fopen(arena_printf(&arena, "%s/%s", corpus, name), "re");
    CHECK(file && buffer_read(&input, fileno(file), SIZE_MAX) == 0 && fclose(file) == 0);
    /* With nothing after it, so that a read past its end is seen. */
    AUTO_FREE char *exact = memcpy(memory_alloc(input.length), buffer_text(&input), input.length);
    fprintf(stderr, "%s\n", name);
    bool taken = fuzz_one(exact, input.length);
    if (taken == (strncmp(name, "bad-", strlen("bad-")) == 0))
        fuzz_fail("%s was %s", name, taken ? "taken" : "refused");
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    AUTO_DIR DIR *corpus = opendir(argv[1]);
    size_t count = 0;
    for (const struct dirent *entry; corpus && (entry = readdir(corpus));) {
        if (entry->d_name[0] == '.')
            continue;
        replay(argv[1], entry->d_name);
        count++;
    }
    CHECK(count > 0);
    return 0;
}
