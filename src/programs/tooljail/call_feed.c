/* Sends the stdin of `tooljail call` by `write_stdin`. */
#include "programs/tooljail/call_feed.h"

#include <sys/param.h>

#include "lib/base/member.h"

enum {
    /* Its line needs no slot in the service, and fits the socket's buffer, so a send never blocks. */
    WRITE_MAX = 44 << 10
};

void call_feed_restart(struct call_feed *feed)
{
    call_feed_follow(feed, "");
    feed->is_waiting = false;
}

/* A new attempt reads from the start. While its id is unknown, the position is kept. */
void call_feed_follow(struct call_feed *feed, const char *id)
{
    if (!feed->input || (*id && strcmp(feed->id, id) == 0))
        return;
    if ((*id && *feed->id) || feed->position == 0) {
        feed->position = 0;
        SHA256Init(&feed->hash);
    }
    snprintf(feed->id, sizeof feed->id, "%s", id);
    feed->target = feed->position;
    feed->is_checked = !*feed->key;
    feed->is_open = *id;
    feed->has_ended = false;
}

void call_feed_handle_answer(struct call_feed *feed, const json_t *answer)
{
    feed->is_waiting = false;
    /* The answer is about an earlier attempt. */
    if (*feed->id && !member_is(answer, "id", feed->id))
        return;
    call_feed_follow(feed, member_text(answer, "id"));
    feed->target = member_count(answer, "bytes");
    feed->is_checked = member_is_true(answer, "accepted");
    feed->is_open = member_is_true(answer, "open");
    feed->has_ended = member_is_true(answer, "ended");
    if (feed->target < feed->position) {
        feed->position = 0;
        SHA256Init(&feed->hash);
    }
}

void call_feed_handle_result(struct call_feed *feed, const json_t *result)
{
    if (!feed->input)
        return;
    call_feed_follow(feed, member_text(result, "id"));
    feed->is_open = false;
    if (json_object_get(result, "stdin_bytes") && member_count(result, "stdin_bytes") != feed->target)
        feed->is_checked = false;
}

static int refuse_other_input(const struct call_feed *feed, struct error *err)
{
    return error_set(
        err, 0,
        "the key '%s' was used for another request: the call %s read other input; give this one a "
        "new key",
        feed->key, feed->id);
}

/* Returns how much there is at `position`. Where that is not known yet, it sets `needs_stdin`. */
static ssize_t peek(struct call_feed *feed, const char **bytes, struct error *err)
{
    if (feed->position < feed->input->first)
        return error_set(err, 0,
                         "the call was interrupted, and more than %d MiB of stdin are used up; it waits for "
                         "its input, so give the same command again",
                         CALL_INPUT_WHOLE_MIB);
    ssize_t length = call_input_peek(feed->input, feed->position, bytes);
    feed->needs_stdin = length < 0 && !feed->input->error;
    if (feed->needs_stdin)
        return 0;
    return length < 0 ? call_input_fail(feed->input, err) : length;
}

static int catch_up(struct call_feed *feed, struct error *err)
{
    while (feed->position < feed->target) {
        const char *bytes = "";
        ssize_t there = peek(feed, &bytes, err);
        if (there < 0 || feed->needs_stdin)
            return (int)there;
        if (there == 0)
            return refuse_other_input(feed, err);
        size_t length = MIN((size_t)there, feed->target - feed->position);
        if (*feed->key)
            SHA256Update(&feed->hash, (const uint8_t *)bytes, length);
        feed->position += length;
        call_input_consume(feed->input, feed->position);
        /* Only a keyed call is run again. */
        call_input_trim(feed->input, feed->position, *feed->key ? CALL_INPUT_WHOLE_MIB << 20 : 0);
    }
    return 0;
}

static json_t *begin_request(struct call_feed *feed)
{
    json_t *params = json_pack("{ss sI}", *feed->id ? "id" : "key", *feed->id ? feed->id : feed->key,
                               "offset", (json_int_t)feed->position);
    char sha256[SHA256_DIGEST_STRING_LENGTH];
    SHA2_CTX copy = feed->hash;
    if (*feed->key)
        json_object_set_new(params, "sha256", json_string(SHA256End(&copy, sha256)));
    feed->is_waiting = true;
    return params;
}

int call_feed_step(struct call_feed *feed, json_t **params, struct error *err)
{
    feed->needs_stdin = false;
    if (!feed->input || feed->is_waiting)
        return 0;
    if (catch_up(feed, err) < 0)
        return -1;
    if (!feed->needs_stdin && !feed->is_checked)
        *params = begin_request(feed);
    if (feed->needs_stdin || !feed->is_checked || (!feed->is_open && !feed->has_ended))
        return 0;
    const char *bytes = "";
    ssize_t length = peek(feed, &bytes, err);
    if (length < 0 || feed->needs_stdin)
        return (int)length;
    if (feed->has_ended) {
        feed->has_ended = false;
        return length ? refuse_other_input(feed, err) : 0;
    }
    *params = begin_request(feed);
    if (length)
        json_object_set_new(*params, "base64", text_base64(bytes, MIN((size_t)length, WRITE_MAX)));
    else
        json_object_set_new(*params, "eof", json_true());
    return 0;
}

bool call_feed_is_complete(const struct call_feed *feed)
{
    return !feed->input || (feed->is_checked && feed->position == feed->target && !feed->has_ended);
}
