/* Finds the project's secrets, and gives each a rule. */
#include "sandbox/plan/secrets.h"

#include <errno.h>
#include <sha1.h>
#include <sha2.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "lib/base/text.h"
#include "sandbox/plan/credentials.h"
#include "sandbox/plan/git_file.h"
#include "sandbox/plan/git_listing.h"
#include "sandbox/plan/project.h"
#include "sandbox/plan/settings_filter.h"

enum {
    MAX_SECRET_SIZE = 1 << 20
};

static bool holds_private_key(const struct buffer *bytes)
{
    static const char *const signs[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "PuTTY-User-Key-File-",
                                        "AGE-SECRET-KEY-", "BEGIN OpenVPN Static key"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (memmem(buffer_text(bytes), bytes->length, signs[i], strlen(signs[i])))
            return true;
    return false;
}

static void filter_settings(struct secret_file *secret, struct arena *arena, const char *path)
{
    struct settings_file row = {.format = SETTINGS_LINES};
    const char *text = buffer_text(&secret->bytes);
    if (strstr(path_name(path), ".json"))
        row.format = SETTINGS_JSON;
    if (strlen(text) != secret->bytes.length)
        return;
    text += text_bom_length(text, secret->bytes.length);
    struct filtered_settings filtered = settings_filter(arena, &row, text);
    secret->is_secret = filtered.text ? filtered.lost_credential : credentials_within(text);
    secret->copy = filtered.text;
}

struct secret_file secret_read(struct arena *arena, enum secret_kind kind, const char *path, int file)
{
    struct secret_file secret = {.is_secret = true};
    struct stat status = {0};
    char digest[SHA256_DIGEST_STRING_LENGTH];
    /* A virtual environment is often named .env, and a password manager's .env is a FIFO. */
    if (fstat(file, &status) == 0 && (S_ISDIR(status.st_mode) || S_ISCHR(status.st_mode) ||
                                      (kind == SECRET_IF_KEY && status.st_size > MAX_SECRET_SIZE)))
        return (struct secret_file){0};
    if (git_file_read(&secret.bytes, file, MAX_SECRET_SIZE) < 0)
        return secret;
    if (kind == SECRET_IF_KEY)
        secret.is_secret = holds_private_key(&secret.bytes);
    else if (kind == SECRET_IF_CREDENTIAL)
        filter_settings(&secret, arena, path);
    if (secret.is_secret)
        secret.mark = arena_printf(
            arena, "shown %s",
            SHA256Data((const uint8_t *)buffer_text(&secret.bytes), secret.bytes.length, digest));
    return secret;
}

const char *secret_size_mark(struct arena *arena, size_t size)
{
    return arena_printf(arena, "shown size %zu", size);
}

void secret_free(struct secret_file *secret)
{
    buffer_free(&secret->bytes);
}

bool secret_is_granted(const struct plan *plan, const char *path)
{
    return string_list_has(&plan->project.granted, path);
}

struct rule secret_rule(struct arena *arena, const char *path)
{
    return (struct rule){.hides = true,
                         .is_secret = true,
                         .pattern = glob_escape(arena, path),
                         .key = "workdir.secrets",
                         .hint = arena_printf(arena, "it may hold a secret; allow it with --read %s",
                                              text_shell_word(arena, path))};
}

static const char *blob_name(struct arena *arena, const struct buffer *bytes, size_t hash_size)
{
    AUTO_BUFFER struct buffer blob = {0};
    char *name = arena_alloc(arena, SHA256_DIGEST_STRING_LENGTH);
    buffer_printf(&blob, "blob %zu", bytes->length);
    buffer_add(&blob, "", 1);
    buffer_add(&blob, buffer_text(bytes), bytes->length);
    if (hash_size == SHA1_DIGEST_LENGTH)
        return SHA1Data((const uint8_t *)blob.data, blob.length, name);
    return SHA256Data((const uint8_t *)blob.data, blob.length, name);
}

/* Each index's entries for such files, both as "NAME PATH" and as "PATH". */
static json_t *gather_blobs(const struct git_triggers *triggers)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *blobs = json_object();
    for (size_t i = 0; i < triggers->repositories.count; i++) {
        const struct git_repository *repository = triggers->repositories.items[i];
        LISTING_EACH(text, repository->index)
        {
            if (text[0] != GIT_LISTED_BLOB)
                continue;
            int length = 2 * (int)repository->hash_size + 1;
            const char *key =
                arena_printf(&arena, "%.*s%s/%s", length, text + 1, repository->top, text + 1 + length);
            json_object_set_new_nocheck(blobs, key, json_true());
            json_object_set_new_nocheck(blobs, key + length, json_true());
        }
    }
    return blobs;
}

/*
 * A tool can write the index, but to put there the hash of these exact bytes it must have had them already.
 * That git merely lists the path would prove nothing.
 */
static bool has_blob(const json_t *blobs, const char *path, const struct buffer *bytes)
{
    static const size_t hash_sizes[] = {SHA1_DIGEST_LENGTH, SHA256_DIGEST_LENGTH};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < COUNT(hash_sizes); i++)
        if (json_object_get(blobs,
                            arena_printf(&arena, "%s %s", blob_name(&arena, bytes, hash_sizes[i]), path)))
            return true;
    return false;
}

/* A checkout may have turned each LF into CR LF. */
static bool git_holds(const json_t *blobs, const char *path, const struct buffer *bytes)
{
    AUTO_BUFFER struct buffer normal = {0};
    for (size_t i = 0; i < bytes->length; i++)
        if (bytes->data[i] != '\r' || bytes->data[i + 1] != '\n')
            buffer_add(&normal, &bytes->data[i], 1);
    return has_blob(blobs, path, bytes) || (normal.length != bytes->length && has_blob(blobs, path, &normal));
}

/* Hides a directory that could not be listed: a tool could chmod it, or guess the names in it. */
static void hide_unreadable(struct planner *planner, struct search *search, const char *path)
{
    struct plan *plan = planner->plan;
    char above[PATH_MAX];
    struct host_path found = host_locate(&planner->host, path);
    /* A running tool may have opened the directory again by now. */
    while (found.error == EACCES || (!found.error && !S_ISDIR(found.status.st_mode)))
        found = host_locate(&planner->host, path_parent(above, found.path));
    if (found.error || !path_within(found.path, plan->workdir) ||
        (found.status.st_uid != planner->request->caller->uid && access(found.path, X_OK) < 0))
        return;
    struct rule *rule = arena_alloc(&plan->arena, sizeof *rule);
    *rule = secret_rule(&plan->arena, found.path);
    rule->hint = "closed, and so could not be searched for secrets; run chmod u+rx on it outside";
    search_add(search, rule, found.path, "");
}

/* Most need not be read at all: neither git nor a jail has had anything like them. */
static bool needs_reading(const struct plan *plan, const json_t *blobs, enum secret_kind kind,
                          const struct host_path *found)
{
    AUTO_ARENA struct arena arena = {0};
    return kind != SECRET_ALWAYS || !S_ISREG(found->status.st_mode) || json_object_get(blobs, found->path) ||
           marks_has(&plan->project.marks, secret_size_mark(&arena, (size_t)found->status.st_size));
}

/* Those that are hidden so far. Links can lead to one file by several names. */
struct hidden_secrets {
    struct ruled_paths list;
    json_t *paths; /* as keys */
};

static void add_rule(struct planner *planner, struct search *search, struct hidden_secrets *hidden,
                     const char *path, const struct host_path *found, const char *copy)
{
    struct plan *plan = planner->plan;
    struct rule *rule = arena_alloc(&plan->arena, sizeof *rule);
    *rule = secret_rule(&plan->arena, found->path);
    rule->copy = copy;
    rule->hides = !copy;
    if (rule->hides) {
        LIST_ADD(&plan->arena, &hidden->list, (struct ruled_path){found->path, rule});
        json_object_set_new_nocheck(hidden->paths, found->path, json_true());
    }
    LIST_ADD(&plan->arena, &plan->project.withheld, found->status.st_ino);
    search_add(search, rule, path, "");
    if (planner->request->policy->audit.level != AUDIT_FULL)
        notices_printf(&plan->notices_on_failure, "not_visible", found->path,
                       "the tool cannot read all of %s: %s", found->path, rule->hint);
}

static void plan_secret(struct planner *planner, struct search *search, const json_t *blobs,
                        struct hidden_secrets *hidden, const char *path)
{
    struct plan *plan = planner->plan;
    enum secret_kind kind = name_lists_secret(&plan->project.names, path_name(path));
    if (!kind)
        return;
    struct host_path found = host_locate(&planner->host, path);
    stamps_want(planner->host.stamps, found.path);
    if (found.error == EACCES)
        hide_unreadable(planner, search, found.path);
    if (found.error || secret_is_granted(plan, found.path) || plan_hides(plan, found.path) ||
        json_object_get(hidden->paths, found.path) || !mount_is_grant(plan_mount_at(plan, found.path)))
        return;
    /* As where .env is a link to .env.example. */
    if (found.links.count && name_lists_except(&plan->project.names, path_name(found.path)))
        return;
    if (!needs_reading(plan, blobs, kind, &found)) {
        add_rule(planner, search, hidden, path, &found, NULL);
        return;
    }
    AUTO_FD int file = resolve_open(planner->host.root, found.path);
    if (file < 0)
        host_note_failure(&planner->host, path, errno);
    AUTO_SECRET struct secret_file secret = secret_read(&plan->arena, kind, path, file);
    if (secret.mark &&
        (git_holds(blobs, found.path, &secret.bytes) || marks_has(&plan->project.marks, secret.mark)))
        LIST_ADD(&plan->arena, &plan->project.shown, secret.mark);
    else if (secret.is_secret)
        add_rule(planner, search, hidden, path, &found, secret.copy);
}

static void note_grants(struct planner *planner, const struct entry_list *grants)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < grants->count; i++)
        LIST_ADD(&plan->arena, &plan->project.granted,
                 host_locate(&planner->host, grants->items[i].text).path);
}

void secrets_plan(struct planner *planner, struct search *search)
{
    const struct string_list *named = &planner->scan.named;
    note_grants(planner, &planner->request->policy->filesystem.read);
    note_grants(planner, &planner->request->policy->filesystem.write);
    for (size_t i = 0;
         i < planner->scan.unread.count && name_lists_have_secrets(&planner->plan->project.names); i++)
        hide_unreadable(planner, search, planner->scan.unread.items[i]);
    if (!named->count)
        return;
    AUTO_JSON json_t *blobs = gather_blobs(&planner->triggers);
    AUTO_JSON json_t *paths = json_object();
    struct hidden_secrets hidden = {.paths = paths};
    for (size_t i = 0; i < named->count && !host_should_stop(&planner->host); i++)
        plan_secret(planner, search, blobs, &hidden, named->items[i]);
    PATH_SORT(hidden.list);
    planner->plan->hidden_secrets = hidden.list;
}
