/* Writes proposals as a commented policy. */
#include "programs/tooljail/learn/draft.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/document.h"

enum {
    MAX_COMMENT = 500, /* bytes */
    MAX_LISTED = 40    /* of what stays refused */
};

static const char *const keys[] = {[PROPOSAL_READ] = "filesystem.read",
                                   [PROPOSAL_WRITE] = "filesystem.write",
                                   [PROPOSAL_HOST] = "network.allow",
                                   [PROPOSAL_LOOKUP] = "network.allow"};

/* Stricter than text_add_printable: YAML also ends a line at U+2028, and refuses U+FFFF. */
static void add_comment(struct buffer *out, const char *indent, const char *text)
{
    buffer_printf(out, "%s# ", indent);
    for (size_t i = 0; text[i] && i < MAX_COMMENT; i++) {
        unsigned char byte = (unsigned char)text[i];
        buffer_printf(out, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    buffer_add_text(out, strlen(text) > MAX_COMMENT ? "...\n" : "\n");
}

static int add_item(struct buffer *out, const char *indent, const char *text, struct error *err)
{
    AUTO_JSON json_t *list = json_pack("[s]", text);
    if (!list)
        return error_set(err, 0, "a policy cannot name %s, which is not UTF-8; rename it", text);
    buffer_add_text(out, indent);
    return document_write(out, list, err);
}

/* PATH with SHORT_NAME in the place of DIRECTORY, if it is there. */
static const char *shorten(struct arena *arena, const char *path, const char *directory,
                           const char *short_name)
{
    if (!directory || !directory[1] || !path_within(path, directory))
        return path;
    return arena_printf(arena, "%s%s", short_name, path + strlen(directory));
}

static int add_head(struct buffer *out, struct arena *arena, const struct draft *draft, struct error *err)
{
    AUTO_BUFFER struct buffer title = {0};
    buffer_add_text(&title, "Drafted by tooljail learn, for:");
    for (char *const *word = draft->command; *word; word++) {
        buffer_add_text(&title, " ");
        text_add_shell_word(&title, *word);
    }
    add_comment(out, "", title.data);
    if (draft->summary)
        add_comment(out, "", draft->summary);
    buffer_add_text(out, "# The command chose what to ask for, so read each line before you rely on it.\n"
                         "version: 1\n");
    buffer_add_text(out, draft->extends.count ? "extends:\n" : "extends: default\n");
    for (size_t i = 0; i < draft->extends.count; i++) {
        const char *name = shorten(arena, draft->extends.items[i], draft->directory, ".");
        if (add_item(out, "  ", shorten(arena, name, draft->proposals->denylist->home, "~"), err) < 0)
            return -1;
    }
    return 0;
}

/* *SECTION is the line that opens the section, until that has been written. */
static int add_grants(struct buffer *out, struct arena *arena, const struct proposals *proposals,
                      enum proposal_kind kind, const char **section, struct error *err)
{
    bool first = true;
    for (size_t i = 0; i < proposals->count; i++) {
        const struct proposal *grant = &proposals->items[i];
        if (grant->kind != kind || grant->state != PROPOSAL_OPEN ||
            proposals_cover(proposals, grant, PROPOSAL_OPEN))
            continue;
        if (first)
            buffer_printf(out, "%s  %s:\n", *section, strchr(keys[kind], '.') + 1);
        first = false;
        *section = "";
        add_comment(out, "    ", grant->cause);
        if (grant->real)
            add_comment(out, "    ", arena_printf(arena, "a symbolic link makes this %s", grant->real));
        if (add_item(out, "    ", shorten(arena, grant->target, proposals->denylist->home, "~"), err) < 0)
            return -1;
    }
    return 0;
}

static void add_refused(struct buffer *out, struct arena *arena, const struct proposals *proposals)
{
    struct string_list lines = {0};
    for (size_t i = 0; i < proposals->count; i++) {
        const struct proposal *refused = &proposals->items[i];
        bool undecided =
            refused->state == PROPOSAL_WANTED && !proposals_cover(proposals, refused, PROPOSAL_WANTED);
        if ((undecided || refused->state == PROPOSAL_DECLINED) &&
            !proposals_cover(proposals, refused, PROPOSAL_OPEN))
            LIST_ADD(arena, &lines,
                     arena_printf(arena, "%s: %s; it needs %s in %s", refused->cause,
                                  undecided ? "nobody said yes" : "declined",
                                  shorten(arena, refused->target, proposals->denylist->home, "~"),
                                  keys[refused->kind]));
    }
    for (size_t i = 0; i < proposals->notes.count; i++)
        LIST_ADD(arena, &lines, proposals->notes.items[i]);
    if (lines.count)
        buffer_add_text(out, "\n# Not opened:\n");
    for (size_t i = 0; i < lines.count && i < MAX_LISTED; i++)
        add_comment(out, "", arena_printf(arena, "  %s", lines.items[i]));
    if (lines.count > MAX_LISTED)
        buffer_printf(out, "#   and %zu more\n", lines.count - MAX_LISTED);
}

int draft_write(struct buffer *out, const struct draft *draft, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *filesystem = "\nfilesystem:\n", *network = "\nnetwork:\n";
    if (add_head(out, &arena, draft, err) < 0 ||
        add_grants(out, &arena, draft->proposals, PROPOSAL_READ, &filesystem, err) < 0 ||
        add_grants(out, &arena, draft->proposals, PROPOSAL_WRITE, &filesystem, err) < 0 ||
        add_grants(out, &arena, draft->proposals, PROPOSAL_HOST, &network, err) < 0)
        return -1;
    add_refused(out, &arena, draft->proposals);
    return 0;
}
