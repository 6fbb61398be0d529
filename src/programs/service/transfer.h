/* get_file and put_file. A file moves by a call like any other, whose tool is tooljail-file. */
#pragma once

#include "lib/result/result.h"
#include "programs/service/request.h"

/* Sets REQUEST to run PROGRAM on PATH, which is clean and beneath the workdir. Fails with an rpc_code. */
int transfer_plan(struct request *request, const char *program, const char *method, const char *path,
                  const json_t *params, struct error *err);
/* For get_file: completes JSON, which is RESULT without its output. */
void transfer_add_file(json_t *json, const struct result *result);
/* RESULT without a file's contents, for the store. */
json_t *transfer_withhold_file(json_t *result);
