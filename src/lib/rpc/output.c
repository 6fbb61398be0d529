/* The answers and events about a call's output. */
#include "lib/rpc/output.h"

#include <sys/param.h>

#include "lib/result/notices.h"
#include "lib/rpc/codes.h"

int output_choose_stream(size_t *stream, const json_t *params, struct error *err)
{
    *stream = member_is(params, "stream", "stderr");
    if (json_object_get(params, "stream") && !member_is(params, "stream", output_names[*stream]))
        return rpc_error(err, RPC_INVALID_PARAMS, "stream: expected stdout or stderr");
    return 0;
}

json_t *output_piece(const char *bytes, size_t length, uint64_t offset, uint64_t total, bool done)
{
    length = MIN(length, OUTPUT_PIECE_MAX);
    /* A character that goes on in the next piece would make this one base64. */
    size_t unfinished = text_unfinished(bytes, length);
    if (offset + length < total && unfinished < length)
        length -= unfinished;
    uint64_t next = offset + length;
    json_t *piece = json_object();
    if (json_object_set_new(piece, "text", json_stringn(bytes, length)) < 0)
        json_object_set_new(piece, "base64", text_base64(bytes, length));
    json_object_update_new(piece, json_pack("{sI sI sb}", "next_offset", (json_int_t)next, "bytes",
                                            (json_int_t)total, "done", done && next >= total));
    return piece;
}

uint64_t output_tail_offset(const json_t *stream)
{
    size_t kept = json_string_length(json_object_get(stream, "text"));
    if (json_object_get(stream, "base64"))
        kept = strcspn(member_text(stream, "base64"), "=") * 3 / 4;
    return member_count(stream, "bytes") - (kept - member_count(stream, "head_bytes"));
}

json_t *output_piece_of_result(const json_t *stream, uint64_t offset)
{
    AUTO_BUFFER struct buffer kept = {0};
    member_add_bytes(&kept, stream);
    uint64_t total = member_count(stream, "bytes"), head = member_count(stream, "head_bytes");
    if (offset >= total)
        return output_piece("", 0, offset, total, true);
    if (head > kept.length || kept.length > total)
        return NULL;
    if (offset < head)
        return output_piece(kept.data + offset, head - offset, offset, total, true);
    uint64_t tail = total - (kept.length - head);
    if (offset < tail)
        return NULL;
    return output_piece(kept.data + head + (offset - tail), total - offset, offset, total, true);
}

bool output_predates_keeping(const json_t *result)
{
    return result && !json_object_get(result, "notices");
}

json_t *output_event(size_t stream, uint64_t offset, const char *bytes, size_t length)
{
    json_t *fields = json_pack("{ss sI}", "stream", output_names[stream], "offset", (json_int_t)offset);
    json_object_update_new(fields, member_pack_bytes(bytes, length));
    return fields;
}

json_t *output_answer(json_t *result, bool as_status)
{
    if (!as_status)
        return json_incref(result);
    return json_pack("{ss ss sO}", "state", "done", "id", member_text(result, "id"), "result", result);
}

json_t *output_mark_replayed(const json_t *result)
{
    json_t *marked = json_copy((json_t *)result), *notices = json_array();
    json_array_extend(notices, json_object_get(result, "notices"));
    struct notice notice = {
        .kind = "replayed",
        .message = "this is the stored result of the call that first had this key; it has not run again"};
    json_array_append_new(notices, notice_to_json(&notice));
    json_object_set_new(marked, "notices", notices);
    return marked;
}

void output_unmark_replayed(json_t *result)
{
    json_t *notices = json_object_get(result, "notices");
    size_t last = json_array_size(notices) - 1;
    if (member_is(json_array_get(notices, last), "kind", "replayed"))
        json_array_remove(notices, last);
}
