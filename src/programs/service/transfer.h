/* get_file, put_file and list_files. Each is a call like any other, whose tool is tooljail-file. */
#pragma once

#include "lib/result/result.h"
#include "programs/service/file/protocol.h"
#include "programs/service/request.h"

enum {
    TRANSFER_OUTPUT_MAX = FILE_HEADER_BYTES + CATALOG_OUTPUT_MAX
};

/* Lets a jail under POLICY run PROGRAM, which is tooljail-file. */
void transfer_grant_tool(struct policy *policy, const char *program);
/* Sets REQUEST to run PROGRAM on PATH, which is absolute. Fails with an rpc_code. */
int transfer_plan(struct request *request, const char *program, const char *method, const char *path,
                  const json_t *params, struct error *err);
/* Completes the JSON of a RESULT, which has no output yet, from the tool's OUTPUT and its exit code. */
void transfer_add_output(json_t *result, const char *method, const struct capture output[OUTPUT_STREAMS]);
/* Gives a RESULT that has failed a `file_error`, if the tool has not. */
void transfer_add_error(json_t *result);
/* RESULT without a file's contents, for the store. */
json_t *transfer_withhold_file(json_t *result);
