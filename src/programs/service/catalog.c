/* The policies that a request may name, and what the store may keep of each. */
#include "programs/service/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/plan/credentials.h"

enum {
    DEFAULT_WALL_MS = 10 * 60 * 1000
};

/* The shipped policies that allow nothing which `default` does not. Any other needs --policies. */
static const char *const offered_by_default[] = {"default", "publish", "readonly", "review", "untrusted"};

static bool looks_like_credential(const char *name, const char *value)
{
    AUTO_ARENA struct arena arena = {0};
    return credentials_named(name) || credentials_within(value) ||
           strcmp(credentials_strip_urls(&arena, value), value) != 0;
}

void catalog_withhold(json_t *document, const json_t *requested)
{
    json_t *variables = json_object_get(json_object_get(document, "env"), "set");
    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at)) {
        const char *name = json_object_iter_key(at);
        if (json_object_get(requested, name) || looks_like_credential(name, member_text(variables, name)))
            json_object_iter_set_new(variables, at, json_string("[withheld]"));
    }
}

void catalog_export_document(struct buffer *line, char sha256[POLICY_SHA256_SIZE], json_t *document,
                             const json_t *requested)
{
    catalog_withhold(document, requested);
    text_add_json_line(line, document);
    SHA256Data((const uint8_t *)line->data, line->length, sha256);
}

void catalog_export(struct catalog_entry *entry, const struct policy *policy, const json_t *requested)
{
    AUTO_JSON json_t *document = policy_to_json(policy);
    catalog_export_document(&entry->document, entry->sha256, document, requested);
}

static int add(struct catalog *catalog, const char *name, const char *source, const struct caller *caller,
               struct error *err)
{
    bool is_text;
    json_decref(text_json_n(name, strlen(name), &is_text));
    if (!is_text)
        return error_set(err, 0, "%s: the name is not UTF-8, so no request could give it; rename the file",
                         source);
    if (catalog_find(catalog, name))
        return error_set(err, 0, "%s: another file gives the policy '%s' too; rename one of them", source,
                         name);
    const uint64_t unset = UNLIMITED - 1; /* which no policy can set */
    struct policy_request request = {
        .names = {&source, 1}, .home = caller->real_home, .cwd = caller->cwd, .wall_ms = unset};
    LIST_ADD(&catalog->arena, catalog, (struct catalog_entry){0});
    struct catalog_entry *entry = &catalog->items[catalog->count - 1];
    struct policy *policy = &entry->policy;
    int status = policy_load(policy, &request, err);
    policy->name = arena_copy(&policy->arena, name);
    entry->has_default_wall_time = policy->limits.wall_ms == unset;
    if (entry->has_default_wall_time)
        policy->limits.wall_ms = DEFAULT_WALL_MS;
    if (policy->limits.output > CATALOG_OUTPUT_MAX)
        policy->limits.output = CATALOG_OUTPUT_MAX;
    if (status == 0)
        catalog_export(entry, policy, NULL);
    return status;
}

static int add_directory(struct catalog *catalog, const char *path, const struct caller *caller,
                         struct error *err)
{
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, path);
    if (!directory)
        return error_set(err, errno, "open %s", path);
    for (const struct dirent *entry; (entry = fd_next_entry(directory));) {
        const char *file = entry->d_name;
        if (file[0] == '.' || !policy_names_a_file(file))
            continue;
        const char *name = arena_copy_n(&catalog->arena, file, (size_t)(strrchr(file, '.') - file));
        if (add(catalog, name, path_join(&catalog->arena, path, file), caller, err) < 0)
            return -1;
    }
    if (errno)
        return error_set(err, errno, "read %s", path);
    if (!catalog->count)
        return error_set(err, 0, "%s holds no policy, such as default.yaml; add one, or leave out --policies",
                         path);
    return 0;
}

int catalog_load(struct catalog *catalog, const char *directory, const struct caller *caller,
                 struct error *err)
{
    struct catalog loaded = {0};
    /* Not both: a shipped policy may allow more than any that the operator wrote. */
    int status = 0;
    if (directory)
        status = add_directory(&loaded, directory, caller, err);
    for (size_t i = 0; !directory && status == 0 && i < COUNT(offered_by_default); i++)
        status = add(&loaded, offered_by_default[i], offered_by_default[i], caller, err);
    catalog_free(status < 0 ? &loaded : catalog);
    if (status == 0)
        *catalog = loaded;
    return status;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        policy_free(&catalog->items[i].policy);
        buffer_free(&catalog->items[i].document);
    }
    arena_free(&catalog->arena);
    *catalog = (struct catalog){0};
}

const struct catalog_entry *catalog_find(const struct catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (strcmp(catalog->items[i].policy.name, name) == 0)
            return &catalog->items[i];
    return NULL;
}
