/* Splits a shell's text into commands and words. */
#include "programs/flow/shell_words.h"

#include <string.h>

#include "lib/base/buffer.h"

#define BLANKS " \t\r"
#define ENDINGS ";&|()`\n"

static const char *next_word(struct arena *arena, const char **text)
{
    AUTO_BUFFER struct buffer word = {0};
    const char *at = *text;
    for (char quote = '\0'; *at && (quote || !strchr(BLANKS ENDINGS, *at)); at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (!quote && (*at == '\'' || *at == '"')) {
            quote = *at;
        } else if (strncmp(at, "$PWD", 4) == 0 || strncmp(at, "${PWD}", 6) == 0) {
            buffer_add_text(&word, ".");
            at += at[1] == '{' ? 5 : 3;
        } else {
            at += *at == '\\' && quote != '\'' && at[1];
            buffer_add(&word, at, 1);
        }
    }
    *text = at;
    return arena_copy(arena, buffer_text(&word));
}

struct string_list shell_words_next(struct arena *arena, const char **text)
{
    struct string_list words = {0};
    for (*text += strspn(*text, BLANKS); !strchr(ENDINGS "#", **text); *text += strspn(*text, BLANKS)) {
        const char *word = next_word(arena, text);
        LIST_ADD(arena, &words, word);
    }
    if (**text == '#')
        *text = strchrnul(*text, '\n');
    *text += **text != '\0';
    return words;
}
