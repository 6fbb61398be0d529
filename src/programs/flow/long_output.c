/* The output of a call that its result has no room for. */
#include "programs/flow/long_output.h"

#include <inttypes.h>

#include "lib/rpc/codes.h"
#include "lib/rpc/output.h"

static uint64_t number_at(const json_t *piece, size_t index)
{
    return (uint64_t)json_integer_value(json_array_get(piece, index));
}

/* The first stream that has a gap left, and in *OFFSET where that starts; or NULL. */
static const char *find_gap(const json_t *pieces, const json_t *result, uint64_t *offset)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const json_t *stream = json_object_get(result, output_names[i]);
        const json_t *list = json_object_get(pieces, output_names[i]);
        if (!member_is_true(stream, "truncated") || json_is_null(list))
            continue;
        *offset = member_count(stream, "head_bytes");
        if (list)
            *offset = number_at(json_array_get(list, json_array_size(list) - 1), 1);
        if (*offset < output_tail_offset(stream))
            return output_names[i];
    }
    return NULL;
}

json_t *long_output_next_request(json_t *pieces, const json_t *result)
{
    uint64_t offset = 0;
    const char *name = find_gap(pieces, result, &offset);
    if (!name)
        return NULL;
    return json_pack("{ss ss sI}", "id", member_text(result, "id"), "stream", name, "offset",
                     (json_int_t)offset);
}

int long_output_add(json_t *pieces, const json_t *result, const json_t *answer, struct ledger *ledger,
                    struct error *err)
{
    uint64_t offset = 0;
    const char *name = find_gap(pieces, result, &offset);
    AUTO_BUFFER struct buffer bytes = {0};
    member_add_bytes(&bytes, answer);
    if (!bytes.length) {
        json_object_set_new(pieces, name, json_null());
        return 0;
    }
    char sha256[LEDGER_HASH_SIZE];
    if (ledger_add_blob(ledger, &bytes, sha256, err) < 0)
        return -1;
    if (!json_object_get(pieces, name))
        json_object_set_new(pieces, name, json_array());
    uint64_t end = offset + bytes.length;
    json_array_append_new(json_object_get(pieces, name),
                          json_pack("[IIs]", (json_int_t)offset, (json_int_t)end, sha256));
    return 0;
}

json_t *long_output_read(struct ledger *ledger, const json_t *reply, const json_t *params, struct error *err)
{
    size_t index;
    if (output_choose_stream(&index, params, err) < 0)
        return NULL;
    const json_t *stream = json_object_get(json_object_get(reply, "result"), output_names[index]);
    const json_t *list = json_object_get(json_object_get(reply, "output"), output_names[index]);
    uint64_t offset = member_count(params, "offset");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *piece = json_array_get(list, i);
        uint64_t start = number_at(piece, 0);
        if (offset < start || offset >= number_at(piece, 1))
            continue;
        AUTO_BUFFER struct buffer bytes = {0};
        if (ledger_read_blob(ledger, json_string_value(json_array_get(piece, 2)), &bytes, err) < 0) {
            (void)rpc_classify(err, RPC_STORAGE_FAILED);
            return NULL;
        }
        if (offset - start < bytes.length)
            return output_piece(bytes.data + (offset - start), bytes.length - (offset - start), offset,
                                member_count(stream, "bytes"), true);
    }
    json_t *piece = output_piece_of_result(stream, offset);
    if (!piece)
        (void)rpc_error(err, RPC_NOT_FOUND,
                        "%s is not in the ledger from byte %" PRIu64
                        " on: beyond limits.output, a run keeps only "
                        "streams of up to %d MiB, of a call that asked for events",
                        output_names[index], offset, OUTPUT_KEPT_MAX >> 20);
    return piece;
}
