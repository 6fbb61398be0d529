/* Answers and events about a call's output, for the service and tooljail-flow. See tooljail-protocol(7). */
#pragma once

#include "lib/base/member.h"
#include "lib/result/capture.h"

enum {
    OUTPUT_PIECE_MAX = 256 << 10,
    OUTPUT_KEPT_MAX = 256 << 20 /* of one stream */
};

/* Sets *STREAM to the index of the one that PARAMS name; stdout if they name none. Fails with an rpc_code. */
int output_choose_stream(size_t *stream, const json_t *params, struct error *err);
/* The answer that has BYTES, from OFFSET of a stream that has TOTAL so far. DONE: the call has ended. */
json_t *output_piece(const char *bytes, size_t length, uint64_t offset, uint64_t total, bool done);
/* The answer from what STREAM, a member of a result, has at OFFSET; or NULL if that was cut out of it. */
json_t *output_piece_of_result(const json_t *stream, uint64_t offset);
/* Where the tail of such a STREAM starts in all that the tool printed. */
uint64_t output_tail_offset(const json_t *stream);
/*
 * Whether RESULT is one that 0.1.0 wrote to a ledger. The program of that run had a gap in long output
 * without a failure, and its stdin used up; a resumed one diverges unless it has the same.
 */
bool output_predates_keeping(const json_t *result);
/* The fields of an `output` event for BYTES, which start at OFFSET of the STREAM. */
json_t *output_event(size_t stream, uint64_t offset, const char *bytes, size_t length);
/* A reference to RESULT; or with AS_STATUS, the answer of `get`, `wait` and `cancel` that has it. */
json_t *output_answer(json_t *result, bool as_status);
/* A copy of RESULT, with the notice that it comes from the record of an earlier request. */
json_t *output_mark_replayed(const json_t *result);
/* Takes that notice out of RESULT, if it has it. */
void output_unmark_replayed(json_t *result);
