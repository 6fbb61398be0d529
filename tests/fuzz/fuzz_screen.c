/* A client's stream: however it is cut, llhttp finds no request for another host in what gets through.
 */
#include "fuzz.h"

#include <string.h>
#include <sys/param.h>

#include "../unit/screen_fixture.h"
#include "sandbox/gateway/http/message.h"

/* Reads SENT as a server would, up to its first error. */
static void check_requests(const char *sent, size_t length)
{
    struct evbuffer *in = evbuffer_new(), *body = evbuffer_new();
    struct http_reader *reader = http_reader_create();
    evbuffer_add(in, sent, length);
    for (bool valid = true; valid;) {
        enum read_result result = http_reader_next(reader, in, false, body);
        const char *host = result == READ_HEAD ? head_get(http_reader_head(reader), "Host") : NULL;
        CHECK(!host || strcasestr(host, FILTERED_HOST));
        valid = result != READ_NONE && result != READ_ERROR;
        if (result == READ_END)
            http_reader_start(reader, NULL);
    }
    http_reader_free(reader);
    evbuffer_free(in);
    evbuffer_free(body);
}

bool fuzz_one(const char *bytes, size_t length)
{
    length = MIN(length, SNIFF_LIMIT - 1);
    struct filtered whole = pass_through_filter(bytes, length, SNIFF_LIMIT);
    const size_t steps[] = {SNIFF_LIMIT, 1 + length / 256, 7 + length / 16};
    for (size_t i = 0; i < COUNT(steps); i++) {
        struct filtered cut = pass_through_filter(bytes, length, steps[i]);
        CHECK(cut.refusals == whole.refusals && cut.refusals <= 1 && cut.results == whole.results);
        CHECK(cut.refusals ? cut.sent <= length : cut.sent == length);
        check_requests(bytes, cut.sent);
    }
    return !whole.refusals;
}
