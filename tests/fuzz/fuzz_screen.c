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
    struct reader *reader = reader_create();
    evbuffer_add(in, sent, length);
    for (bool valid = true; valid;) {
        enum piece piece = reader_next(reader, in, false, body);
        const char *host = piece == PIECE_HEAD ? head_get(reader_head(reader), "Host") : NULL;
        CHECK(!host || strcasestr(host, SCREENED_HOST));
        valid = piece != PIECE_NONE && piece != PIECE_BAD;
        if (piece == PIECE_END)
            reader_start(reader, NULL);
    }
    reader_free(reader);
    evbuffer_free(in);
    evbuffer_free(body);
}

bool fuzz_one(const char *bytes, size_t length)
{
    length = MIN(length, CLAIM_LIMIT - 1);
    struct screened whole = pass_through_screen(bytes, length, CLAIM_LIMIT);
    const size_t steps[] = {CLAIM_LIMIT, 1 + length / 256, 7 + length / 16};
    for (size_t i = 0; i < COUNT(steps); i++) {
        struct screened cut = pass_through_screen(bytes, length, steps[i]);
        CHECK(cut.refusals == whole.refusals && cut.refusals <= 1 && cut.claims == whole.claims);
        CHECK(cut.refusals ? cut.sent <= length : cut.sent == length);
        check_requests(bytes, cut.sent);
    }
    return !whole.refusals;
}
