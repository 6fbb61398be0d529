/* Recordings: no entry can break out of its header, and each replays the same once it is recorded anew. */
#include "fuzz.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/gateway/http/har.h"

static void check_head(const struct head *head)
{
    CHECK((!head->status || head->status >= 200) && head->status <= 999 && !strpbrk(head->reason, "\r\n"));
    for (size_t i = 0; i < head->headers.count; i++)
        CHECK(!strpbrk(head->headers.items[i].name, ": \r\n") &&
              !strpbrk(head->headers.items[i].value, "\r\n"));
}

static void record(struct recorder *recorder, const struct replay_entry *entry)
{
    struct har_capture capture = {.started_us = clock_now_us(),
                                  .url = entry->url,
                                  .request = &(struct head){.method = entry->method, .target = entry->url},
                                  .response = entry->reply.head,
                                  .unanswered = !entry->reply.head.status,
                                  .sent_sha256 = entry->hashes.count ? entry->hashes.items[0] : NULL};
    struct error err;
    capture.answered_us = capture.started_us;
    buffer_add(&capture.received, entry->reply.body, entry->reply.length);
    recorder->held += entry->reply.length;
    CHECK(recorder_finish(recorder, &capture, !entry->reply.cut, &err) == 0);
}

static void check_replays(struct replay *replay, const struct replay_entry *entry)
{
    const char *why;
    const struct local_response *wanted = &entry->reply,
                                *got =
                                    replay_find(replay, &(struct head){.method = entry->method}, entry->url,
                                                entry->hashes.count ? entry->hashes.items[0] : "", &why);
    CHECK(got && got->head.status == wanted->head.status && got->cut == wanted->cut);
    CHECK(got->head.headers.count == wanted->head.headers.count);
    CHECK(got->length == wanted->length && memcmp(got->body, wanted->body, got->length) == 0);
}

bool fuzz_one(const char *bytes, size_t length)
{
    AUTO_FD int given = fd_from_bytes("given", bytes, length), recorded = fd_from_bytes("recorded", "", 0);
    struct replay first = {0}, second = {0};
    struct recorder recorder = {.fd = recorded};
    struct error err;
    bool taken = replay_load(&first, given, "/absent.har", &err) == 0;
    if (taken) {
        CHECK(recorder_start(&recorder, &err) == 0);
        for (size_t i = 0; i < first.count; i++) {
            if (!first.items[i].unanswered)
                check_head(&first.items[i].reply.head);
            if (!first.items[i].error)
                record(&recorder, &first.items[i]);
        }
        CHECK(replay_load(&second, recorded, "/absent.har", &err) == 0);
        for (size_t i = 0; i < first.count; i++)
            if (!first.items[i].error)
                check_replays(&second, &first.items[i]);
    }
    arena_free(&first.arena);
    arena_free(&second.arena);
    return taken;
}
