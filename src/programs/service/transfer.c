/* get_file and put_file: the command that moves the file, and its result. */
#include "programs/service/transfer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "lib/db/withhold.h"
#include "lib/rpc/server.h"
#include "programs/service/file/protocol.h"

/* By its full path, since a jail may write a directory that is on PATH. */
static void add_program(struct request *request, const char *program)
{
    struct arena *arena = &request->policy.arena;
    struct entry_list *grants = &request->policy.filesystem.read, offered = *grants;
    /* The list is the catalog's, and must not grow in place. */
    grants->count = 0;
    for (size_t i = 0; i < offered.count; i++)
        LIST_ADD(arena, grants, offered.items[i]);
    LIST_ADD(arena, grants, (struct entry){.text = program, .origin = "tooljail"});
    LIST_ADD(arena, &request->argv, program);
}

static void add_action(struct request *request, const char *action, const char *path)
{
    LIST_ADD(&request->policy.arena, &request->argv, action);
    LIST_ADD(&request->policy.arena, &request->argv, path);
}

static void add_number(struct request *request, uint64_t number)
{
    struct arena *arena = &request->policy.arena;
    LIST_ADD(arena, &request->argv, arena_printf(arena, "%" PRIu64, number));
}

static int plan_get(struct request *request, const char *path, const json_t *params, struct error *err)
{
    uint64_t length = member_count(params, "length");
    if (length > CATALOG_OUTPUT_MAX)
        return rpc_error(err, RPC_INVALID_PARAMS, "length: a part has up to %d bytes; ask for several",
                         CATALOG_OUTPUT_MAX);
    /* One byte more tells a file that fits from one that does not. */
    if (!json_object_get(params, "length"))
        length = CATALOG_OUTPUT_MAX + 1;
    request->reads_file = true;
    request->policy.limits.output = FILE_HEADER_BYTES + CATALOG_OUTPUT_MAX;
    if (request->policy.workdir.mode != WORKDIR_SCRATCH)
        request->policy.workdir.mode = WORKDIR_READ;
    add_action(request, "get", path);
    add_number(request, member_count(params, "offset"));
    add_number(request, length);
    return 0;
}

static int plan_edit(struct request *request, const char *path, const json_t *params, struct error *err)
{
    if (rpc_decode_param(&request->input, params, NULL, "old_base64", err) < 0)
        return -1;
    if (!request->input.length)
        return rpc_error(err, RPC_INVALID_PARAMS, "old_base64 is empty; leave it out to write a whole file");
    add_action(request, "edit", path);
    add_number(request, request->input.length);
    LIST_ADD(&request->policy.arena, &request->argv, member_is_true(params, "replace_all") ? "all" : "one");
    return rpc_decode_param(&request->input, params, NULL, "base64", err);
}

static int plan_put(struct request *request, const char *path, const json_t *params, struct error *err)
{
    if (json_object_get(params, "old_base64"))
        return plan_edit(request, path, params, err);
    if (json_object_get(params, "replace_all"))
        return rpc_error(err, RPC_INVALID_PARAMS, "replace_all needs old_base64");
    add_action(request, "put", path);
    return rpc_decode_param(&request->input, params, NULL, "base64", err);
}

int transfer_plan(struct request *request, const char *program, const char *method, const char *path,
                  const json_t *params, struct error *err)
{
    add_program(request, program);
    int status;
    if (strcmp(method, "get_file") == 0)
        status = plan_get(request, path, params, err);
    else
        status = plan_put(request, path, params, err);
    LIST_ADD(&request->policy.arena, &request->argv, NULL);
    return status;
}

void transfer_add_file(json_t *json, const struct result *result)
{
    const struct capture *output = &result->output[0];
    const struct buffer *kept = &output->kept;
    json_object_update_new(json,
                           json_pack("{so so sn sn}", "stdout", capture_to_json(&(struct capture){0}, true),
                                     "stderr", capture_to_json(&result->output[1], true), "base64", "size"));
    if (kept->length < FILE_HEADER_BYTES)
        return;
    json_object_set_new(json, "size", json_integer(strtoll(kept->data, NULL, 10)));
    if (output->total > kept->length)
        json_object_update_new(
            json,
            json_pack("{ss ss si ss}", "outcome", "limit", "limit", "output", "exit_status", 128 + SIGKILL,
                      "error", "the file is larger than 12 MiB; read it in parts, with offset and length"));
    else if (result_status(result) == 0)
        json_object_set_new(json, "base64",
                            text_base64(kept->data + FILE_HEADER_BYTES, kept->length - FILE_HEADER_BYTES));
}

json_t *transfer_withhold_file(json_t *result)
{
    json_t *stored = json_copy(result), *file = json_object_get(result, "base64");
    if (json_is_string(file))
        json_object_set_new(stored, "base64", withhold_value(file, NULL, NULL));
    return stored;
}
