/* Reads a recording, tooljail's or another program's, and answers requests from it. */
#include "sandbox/gateway/http/har.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/gateway/http/har_reader.h"
#include "sandbox/gateway/http/redact.h"

void har_format_hash(char out[HAR_HASH_SIZE], const unsigned char *digest)
{
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(out + 2 * i, 3, "%02x", digest[i]);
}

/* The supervisor has checked the file's path, but a jail may have changed that path since. */
static int open_directory_of(int fd, const char *path)
{
    char parent[PATH_MAX];
    AUTO_FD int directory = open(path_parent(parent, path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int again = directory < 0 ? -1 : openat(directory, path_name(path), O_PATH | O_CLOEXEC);
    return again >= 0 && fd_same_file(fd, again) ? fd_take(&directory) : -1;
}

static void add_entries(struct replay *replay, struct har_reader *reader, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *given = json_array_get(entries, i);
        struct replay_entry entry = {0};
        if (!har_read_request(&entry, reader, json_object_get(given, "request")))
            continue;
        har_read_response(&entry, reader, given);
        LIST_ADD(&replay->arena, replay, entry);
    }
}

int replay_load(struct replay *out, int fd, const char *path, struct error *err)
{
    struct har_reader reader = {.arena = &out->arena};
    AUTO_JSON json_t *document = har_parse(fd, &reader.repaired, err);
    if (!document)
        return -1;
    const json_t *log = json_object_get(document, "log"), *entries = json_object_get(log, "entries");
    if (!json_is_array(entries))
        return error_set(err, 0, "it is not HAR: it has no list log.entries; make one with --record");
    AUTO_FD int directory = path ? open_directory_of(fd, path) : -1;
    AUTO_JSON json_t *attached = json_object();
    reader.directory = directory;
    reader.attached = attached;
    reader.creator = har_text(json_object_get(log, "creator"), "name");
    reader.is_own = strcmp(reader.creator, "tooljail") == 0;
    add_entries(out, &reader, entries);
    if (json_array_size(entries) && !out->count)
        return error_set(err, 0, "entry 1: it has no request with a method and a URL, nor has any other");
    return 0;
}

static bool is_conditional(const struct head *request)
{
    return head_get(request, "If-None-Match") || head_get(request, "If-Modified-Since");
}

static const struct local_response *use(struct replay_entry *entry, const struct head *request,
                                        const char **why)
{
    entry->used = true;
    if (entry->revalidates && is_conditional(request))
        return &entry->reply;
    if (entry->revalidates) {
        entry->reply.head.status = 200;
        entry->reply.head.reason = head_usual_reason(200);
    }
    *why = entry->error;
    return entry->error ? NULL : &entry->reply;
}

/* Why ENTRY, which has the method and URL of REQUEST, is passed over; or NULL. */
static const char *mismatch(const struct replay_entry *entry, const struct head *request, const char *sha256)
{
    const char *range = head_get(request, "Range");
    if (entry->hashes.count && !string_list_has(&entry->hashes, sha256))
        return "the recording has this URL only with another body";
    if (entry->range && (!range || strcmp(range, entry->range) != 0))
        return "the recording has only a part of this response, for another Range";
    if (entry->revalidates && entry->error && !is_conditional(request))
        return "the recording has only a 304 without the body; record with the cache turned off";
    return entry->unanswered ? entry->error : NULL;
}

const struct local_response *replay_find(struct replay *replay, const struct head *request, const char *url,
                                         const char *sha256, const char **why)
{
    AUTO_ARENA struct arena arena = {0};
    const char *normal = har_normal_url(&arena, url);
    bool used_up = false;
    *why = "the recording has no request with this method, URL and query";
    for (size_t i = 0; i < replay->count; i++) {
        struct replay_entry *entry = &replay->items[i];
        if (strcasecmp(entry->method, request->method) != 0 ||
            !redact_url_matches(entry->url, entry->has_sent_url ? url : normal))
            continue;
        const char *difference = mismatch(entry, request, sha256);
        if (difference)
            *why = difference;
        else if (entry->used)
            used_up = true;
        else
            return use(entry, request, why);
    }
    if (used_up)
        *why = "the recording has this request, but not this many times";
    return NULL;
}
