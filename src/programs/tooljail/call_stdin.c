/* How the input of `tooljail call` reaches the tool. */
#include "programs/tooljail/call_stdin.h"

#include <inttypes.h>

#include "lib/result/notices.h"

enum {
    WHOLE_STDIN_WAIT_MS = 50
};

/* With IS_WHOLE, `seen` goes in the request. Otherwise `write_stdin` sends the input as the tool reads. */
static void set_stdin(struct call_session *session, bool is_whole)
{
    const struct buffer *seen = &session->input.seen;
    json_object_del(session->request, "stdin_base64");
    json_object_del(session->request, "open_stdin");
    session->feed = (struct call_feed){.key = member_text(session->request, "key")};
    if (!is_whole) {
        session->feed.input = &session->input;
        json_object_set_new(session->request, "open_stdin", json_true());
    } else if (seen->length) {
        json_object_set_new(session->request, "stdin_base64", text_base64(seen->data, seen->length));
    }
}

/*
 * A flow matches a step by all of its input. A keyed call that has all of it does not need its caller to
 * stay, and the service can run it again by itself.
 */
int call_stdin_choose(struct call_session *session, struct error *err)
{
    struct call_input *input = &session->input;
    bool is_whole = input->kind == CALL_INPUT_NONE;
    const char *start;
    call_input_peek(input, 0, &start); /* So that nothing runs if stdin cannot be read at all. */
    if (rpc_is_flow_socket(session->path)) {
        if (call_input_read_all(input, err) < 0)
            return -1;
        is_whole = true;
    } else if (json_object_get(session->request, "key")) {
        is_whole = call_input_peek_all(input, WHOLE_STDIN_WAIT_MS);
    }
    if (input->error)
        return call_input_fail(input, err);
    set_stdin(session, is_whole);
    return 0;
}

int call_stdin_follow_earlier(struct call_session *session, struct error *err)
{
    bool is_open = session->feed.input;
    if (!session->takes_other_stdin)
        return 0;
    if (is_open && call_input_read_all(&session->input, err) < 0)
        return -1;
    set_stdin(session, is_open);
    return 1;
}

void call_stdin_consume(struct call_session *session, json_t *result)
{
    struct call_input *input = &session->input;
    if (session->feed.input)
        return;
    uint64_t read = member_count(result, "stdin_bytes");
    /* A result that 0.1.0 stored has no `stdin_bytes`, and that version consumed all of the input. */
    bool has_run = json_is_integer(json_object_get(result, "exit_code")) || member_count(result, "signal");
    if (output_predates_keeping(result) || (has_run && !json_object_get(result, "stdin_bytes")))
        read = input->seen.length;
    call_input_consume(input, read);
    if (input->kind != CALL_INPUT_PIPE || input->consumed <= read)
        return;
    AUTO_ARENA struct arena arena = {0};
    const char *message = arena_printf(
        &arena,
        "%" PRIu64
        " bytes of stdin that the tool did not read are used up, since this call is recognized by all "
        "of its input; a file is used only as far as the tool reads it",
        input->consumed - read);
    json_array_append_new(json_object_get(result, "notices"),
                          notice_to_json(&(struct notice){.kind = "stdin_used_up", .message = message}));
}
