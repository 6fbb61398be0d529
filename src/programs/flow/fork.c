/* The records with which a fork starts. */
#include "programs/flow/fork.h"

#include <string.h>

#include "lib/base/member.h"
#include "lib/result/capture.h"
#include "programs/flow/model/substitute.h"

/* A stream of a result, with nothing left out. */
static json_t *whole_stream(const char *bytes, size_t length)
{
    json_t *stream = member_pack_bytes(bytes, length);
    json_object_update_new(stream, json_pack("{sI sb sI}", "bytes", (json_int_t)length, "truncated", false,
                                             "head_bytes", (json_int_t)length));
    return stream;
}

/* A call that printed BYTES and changed nothing. If they are a result in JSON, its members override. */
static json_t *call_result(const struct ledger_step *step, const struct buffer *bytes, json_t *parsed)
{
    json_t *result = json_copy(json_object_get(step->reply, "result"));
    bool is_result = json_object_get(parsed, "outcome"),
         is_file = member_is(step->request, "method", "get_file");
    json_object_update_new(result,
                           json_pack("{ss si si sn sn sn sn s[] s[] si so so}", "outcome", "exited",
                                     "exit_code", 0, "exit_status", 0, "signal", "limit", "error", "changes",
                                     "violations", "notices", "violations_dropped", 0, "stdout",
                                     whole_stream(bytes->data, is_result || is_file ? 0 : bytes->length),
                                     "stderr", whole_stream("", 0)));
    size_t length = is_result ? 0 : bytes->length;
    uint64_t end = member_count(json_object_get(step->request, "request"), "offset") + length;
    if (is_file)
        json_object_update_new(result, json_pack("{so sI}", "base64", text_base64(buffer_text(bytes), length),
                                                 "size", (json_int_t)end));
    if (!is_result)
        return result;
    if (json_is_integer(json_object_get(parsed, "exit_code")))
        json_object_set(result, "exit_status", json_object_get(parsed, "exit_code"));
    json_object_update(result, parsed);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        AUTO_BUFFER struct buffer stream = {0};
        const json_t *given = json_object_get(result, output_names[i]);
        buffer_add_text(&stream, json_is_string(given) ? json_string_value(given) : "");
        member_add_bytes(&stream, given);
        json_object_set_new(result, output_names[i], whole_stream(stream.data, stream.length));
    }
    return result;
}

/* TEXT is the file without a byte order mark and without the end of its last line. */
static json_t *other_result(const struct ledger_step *step, const struct buffer *bytes, json_t *text,
                            json_t *parsed)
{
    json_t *before = json_object_get(step->reply, "result");
    if (json_object_get(before, "outcome"))
        return call_result(step, bytes, parsed);
    if (member_is(step->request, "type", "step"))
        return json_pack("{sO}", "value",
                         parsed && !json_is_string(json_object_get(before, "value")) ? parsed : text);
    if (member_is(step->request, "type", "child"))
        return json_pack("{ss si so}", "run", member_text(before, "run"), "exit_status", 0, "stdout",
                         member_pack_bytes(bytes->data, bytes->length));
    if (!member_is(step->request, "type", "ask"))
        return json_is_object(parsed) ? json_incref(parsed) : NULL;
    json_t *result = json_pack("{sb sO ss sn}", "approved", true, "answer", text, "by", "fork", "why");
    if (json_is_boolean(json_object_get(parsed, "approved"))) {
        json_object_set_new(result, "answer", json_null());
        json_object_update(result, parsed);
    }
    return result;
}

json_t *fork_reply(const struct ledger_step *step, const struct buffer *bytes, struct error *err)
{
    const char *start = buffer_text(bytes), *end = start + bytes->length;
    json_t *result = NULL;
    if (member_is(step->request, "type", "model")) {
        if (model_reply_from_file(&result, json_object_get(step->request, "request"), start, bytes->length,
                                  err) < 0)
            return NULL;
        return json_pack("{so}", "result", result);
    }
    start += text_bom_length(start, bytes->length);
    end -= end > start && end[-1] == '\n';
    end -= end > start && end[-1] == '\r';
    AUTO_JSON json_t *text = text_json_n(start, (size_t)(end - start), NULL);
    AUTO_JSON json_t *parsed =
        json_loadb(start, (size_t)(end - start), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    result = other_result(step, bytes, text, parsed);
    if (!result)
        error_format(err, 0, "the reply to this %s must be a JSON object",
                     member_text(step->request, "method"));
    return json_pack("{so}", "result", result);
}

json_t *fork_first(const struct ledger_run *origin, size_t number)
{
    json_t *first = json_deep_copy(origin->first);
    json_object_update_missing_new(first, json_pack("{s[]}", "earlier_workdirs"));
    json_array_append(json_object_get(first, "earlier_workdirs"), json_object_get(first, "workdir"));
    json_object_set_new(first, "fork", json_pack("{ss sI}", "run", origin->id, "step", (json_int_t)number));
    json_object_del(first, "parent");
    json_object_del(first, "socket");
    return first;
}

static void add_copy(json_t *records, json_t *record, size_t number, const char *mark)
{
    json_t *copy = json_copy(record);
    json_object_set_new(copy, "step", json_integer((json_int_t)number));
    json_object_set_new(copy, mark, json_true());
    json_object_update_missing_new(copy, json_pack("{sO*}", "original_seq", json_object_get(record, "seq")));
    json_array_append_new(records, copy);
}

/* In the original's order, which a resume repeats. Steps that were in flight leave no gap in the numbers. */
void fork_add_steps(json_t *records, const struct ledger_run *origin, size_t number, json_t *reply)
{
    uint64_t end = member_count(origin->steps.items[number - 1].reply, "seq");
    AUTO_FREE size_t *numbers = memory_alloc((origin->steps.count + 1) * sizeof *numbers);
    size_t count = 0;
    for (size_t i = 0; i < origin->steps.count; i++)
        if (origin->steps.items[i].reply && member_count(origin->steps.items[i].reply, "seq") <= end)
            numbers[i + 1] = ++count;
    for (size_t i = 0; member_count(json_array_get(origin->records, i), "seq") < end; i++) {
        json_t *record = json_array_get(origin->records, i);
        size_t old = member_count(record, "step");
        if (numbers[old] && (old != number || member_is(record, "kind", "request")))
            add_copy(records, record, numbers[old], "copied");
    }
    json_object_set_new(reply, "kind", json_string("reply"));
    add_copy(records, reply, numbers[number], "replaced");
}
