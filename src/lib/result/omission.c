/* Writes and reads a patch's notes. A ledger stores only their text, so the wording is a stored format. */
#include "lib/result/omission.h"

#include <string.h>

#include "lib/base/memory.h"

#define NOTE "# not in this patch, "

static const struct {
    enum omission omission;
    const char *text;
} reasons[] = {
    {OMISSION_GIT_FILE, "as it is git's own:"},
    {OMISSION_DIRECTORY, "as it is a directory:"},
    {OMISSION_MODE, "the mode "},
    {OMISSION_WORLD_WRITABLE, "that anyone may write to it:"},
    {OMISSION_SPECIAL_FILE, "the removal of a special file:"},
    {OMISSION_TOO_LARGE, "as it is over 256 MiB:"},
    {OMISSION_OVER_TOTAL, "as it is among the largest of over 1 GiB of files:"},
    {OMISSION_TOO_MANY_LINES, "as it has over 16 million lines:"},
    {OMISSION_SUPERSEDED, "as it has changed again since:"},
    {OMISSION_CONFLICT, "a conflict with a later change:"},
    {OMISSION_WHOLE_PATCH, "as the service gave none:"},
};

void omission_add_note(struct buffer *out, enum omission omission, mode_t mode, const char *quoted_name)
{
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (reasons[i].omission == omission)
            buffer_printf(out, NOTE "%s", reasons[i].text);
    if (omission == OMISSION_MODE)
        buffer_printf(out, "%o:", mode);
    buffer_printf(out, " %s\n", quoted_name);
}

unsigned omission_read_notes(const char *patch)
{
    unsigned found = 0;
    while (strncmp(patch, NOTE, strlen(NOTE)) == 0) {
        enum omission omission = OMISSION_UNKNOWN;
        for (size_t i = 0; i < COUNT(reasons); i++)
            if (strncmp(patch + strlen(NOTE), reasons[i].text, strlen(reasons[i].text)) == 0)
                omission = reasons[i].omission;
        found |= omission;
        patch += strcspn(patch, "\n");
        patch += *patch == '\n';
    }
    return found;
}
