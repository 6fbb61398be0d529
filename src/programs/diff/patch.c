/* One file's part of a patch. libgit2 finds the hunks; the header is ours, as it knows no modes or names. */
#include "programs/diff/patch.h"

#include <git2.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

void patch_add_name(struct buffer *out, const char *prefix, const char *path)
{
    AUTO_BUFFER struct buffer name = {0};
    for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            buffer_printf(&name, "\\%03o", *c);
        else
            buffer_add(&name, c, 1);
    }
    const char *quote = strpbrk(buffer_text(&name), " \\") ? "\"" : "";
    buffer_printf(out, "%s%s%s%s", quote, prefix, buffer_text(&name), quote);
}

static unsigned git_mode(mode_t mode)
{
    if (!mode)
        return 0;
    if (S_ISLNK(mode))
        return GIT_FILEMODE_LINK;
    return mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
}

static void add_id(struct buffer *out, const struct file_version *version)
{
    git_oid id = {0};
    if (version->mode)
        git_odb_hash(&id, buffer_text(&version->bytes), version->bytes.length, GIT_OBJECT_BLOB);
    buffer_add_text(out, git_oid_tostr_s(&id));
}

static void add_header(struct buffer *out, const char *path, const struct file_version *old,
                       const struct file_version *new, bool has_body)
{
    buffer_add_text(out, "diff --git ");
    patch_add_name(out, "a/", path);
    buffer_add_text(out, " ");
    patch_add_name(out, "b/", path);
    if (!old->mode || !new->mode)
        buffer_printf(out, "\n%s file mode %o", old->mode ? "deleted" : "new",
                      git_mode(old->mode | new->mode));
    else if (git_mode(old->mode) != git_mode(new->mode))
        buffer_printf(out, "\nold mode %o\nnew mode %o", git_mode(old->mode), git_mode(new->mode));
    if (has_body || !old->mode || !new->mode) {
        buffer_add_text(out, "\nindex ");
        add_id(out, old);
        buffer_add_text(out, "..");
        add_id(out, new);
        if (git_mode(old->mode) == git_mode(new->mode))
            buffer_printf(out, " %o", git_mode(old->mode));
    }
}

static int add_pair(struct buffer *out, struct patch_size *size, const char *path,
                    const struct file_version *old, const struct file_version *new, struct error *err)
{
    git_diff_options options;
    git_patch *patch = NULL;
    git_buf text = {0};
    size_t added = 0, removed = 0;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    /* One NUL must not turn a change to a script into a blob that nobody can read. */
    bool was_text = old->bytes.length && strlen(old->bytes.data) == old->bytes.length;
    options.flags = was_text || strncmp(buffer_text(&new->bytes), "#!", 2) == 0 ? GIT_DIFF_FORCE_TEXT
                                                                                : GIT_DIFF_SHOW_BINARY;
    bool failed = git_patch_from_buffers(&patch, buffer_text(&old->bytes), old->bytes.length, "f",
                                         buffer_text(&new->bytes), new->bytes.length, "f", &options) < 0 ||
                  git_patch_to_buf(&text, patch) < 0 ||
                  git_patch_line_stats(NULL, &added, &removed, patch) < 0;
    const char *hunks = failed ? NULL : strstr(text.ptr, "\n@@ ");
    const char *body = failed || hunks ? hunks : strstr(text.ptr, "\nGIT binary patch\n");
    if (body || git_mode(old->mode) != git_mode(new->mode)) {
        add_header(out, path, old, new, body);
        if (hunks) {
            buffer_add_text(out, "\n--- ");
            patch_add_name(out, old->mode ? "a/" : "", old->mode ? path : "/dev/null");
            buffer_add_text(out, "\n+++ ");
            patch_add_name(out, new->mode ? "b/" : "", new->mode ? path : "/dev/null");
        }
        buffer_add(out, body ? body : "\n", body ? text.size - (size_t)(body - text.ptr) : 1);
    }
    *size =
        (struct patch_size){size->added + added, size->removed + removed, size->binary || (body && !hunks)};
    git_buf_dispose(&text);
    git_patch_free(patch);
    if (failed)
        return error_set(err, 0, "compare %s: %s", path,
                         git_error_last() ? git_error_last()->message : "failed");
    return 0;
}

int patch_add(struct buffer *out, struct patch_size *size, const char *path,
              const struct file_version versions[2], struct error *err)
{
    static const struct file_version none;
    const struct file_version *old = &versions[0], *new = &versions[1];
    *size = (struct patch_size){0};
    if (!old->mode || !new->mode || S_ISLNK(old->mode) == S_ISLNK(new->mode))
        return add_pair(out, size, path, old, new, err);
    if (add_pair(out, size, path, old, &none, err) < 0)
        return -1;
    return add_pair(out, size, path, &none, new, err);
}

/* A tab is ordinary in a patch, and a NUL must not end the line. */
static void add_escaped(struct buffer *out, const char *line, size_t length)
{
    AUTO_FREE char *copy = memcpy(memory_alloc(length + 1), line, length);
    for (size_t at = 0; at < length; at++) {
        size_t end = at + strcspn(copy + at, "\t");
        copy[end] = '\0';
        text_add_printable(out, copy + at);
        if (end < length)
            buffer_add_text(out, line[end] ? "\t" : "\\x00");
        at = end;
    }
}

static const char *hunk_colour(char first)
{
    if (first == '@')
        return "36";
    if (first == '+')
        return "32";
    return first == '-' ? "31" : "0";
}

void patch_add_for_terminal(struct buffer *out, const struct buffer *patch)
{
    bool in_hunk = false;
    for (const char *line = buffer_text(patch), *end = line + patch->length, *stop; line < end;
         line = stop + 1) {
        stop = memchr(line, '\n', (size_t)(end - line));
        stop = stop ? stop : end;
        in_hunk = *line == '@' || (in_hunk && *line != 'd');
        buffer_printf(out, "\x1b[%sm", in_hunk ? hunk_colour(*line) : "1");
        add_escaped(out, line, (size_t)(stop - line));
        buffer_add_text(out, "\x1b[m\n");
    }
}
