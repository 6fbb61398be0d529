/* Edit distance, for "did you mean". */
#include "lib/policy/spelling.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/buffer.h"

enum {
    LONGEST_WORD = 160, /* an entry of a list, as a path or a row, is a word too */
    MAX_LISTED = 24
};

/* Insertions, deletions, replacements and swaps of neighbours count one each; case is free. */
static size_t distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] = (uint8_t)MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = (uint8_t)MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *spelling_nearest(const char *word, const struct string_list *names)
{
    const char *nearest = NULL;
    size_t bound = strlen(word) / 3 + 1; /* past a third of its letters, it is another word */
    for (size_t i = 0; i < names->count; i++) {
        size_t edits = distance(word, names->items[i]);
        if (edits < bound) {
            nearest = names->items[i];
            bound = edits;
        }
    }
    return nearest;
}

void spelling_suggest(struct error *err, const char *word, const struct string_list *names)
{
    const char *nearest = spelling_nearest(word, names);
    if (nearest) {
        error_append(err, "did you mean '%s'?", nearest);
    } else if (names->count <= MAX_LISTED) {
        AUTO_BUFFER struct buffer all = {0};
        for (size_t i = 0; i < names->count; i++)
            buffer_printf(&all, "%s%s", i ? ", " : "", names->items[i]);
        error_append(err, "expected one of: %s", buffer_text(&all));
    }
}
