/* get_file, put_file and list_files: the command that moves the file, and its result. */
#include "programs/service/transfer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/db/withhold.h"
#include "lib/rpc/server.h"

enum {
    LISTING_MAX = 100000
};

void transfer_grant_tool(struct policy *policy, const char *program)
{
    struct arena *arena = &policy->arena;
    struct entry_list *grants = &policy->filesystem.read, offered = *grants;
    /* The list is the catalog's, and must not grow in place. */
    grants->count = 0;
    for (size_t i = 0; i < offered.count; i++)
        LIST_ADD(arena, grants, offered.items[i]);
    LIST_ADD(arena, grants, (struct entry){.text = program, .origin = "tooljail"});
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

static void plan_reading(struct request *request, const char *action, const char *path)
{
    request->reads_file = true;
    request->policy.limits.output = TRANSFER_OUTPUT_MAX;
    if (request->policy.workdir.mode != WORKDIR_SCRATCH)
        request->policy.workdir.mode = WORKDIR_READ;
    add_action(request, action, path);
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
    plan_reading(request, "get", path);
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
    if (json_object_get(params, "old_base64") && member_count(params, "offset"))
        return rpc_error(err, RPC_INVALID_PARAMS, "give old_base64 or offset, not both");
    if (json_object_get(params, "old_base64"))
        return plan_edit(request, path, params, err);
    if (json_object_get(params, "replace_all"))
        return rpc_error(err, RPC_INVALID_PARAMS, "replace_all needs old_base64");
    add_action(request, "put", path);
    add_number(request, member_count(params, "offset"));
    return rpc_decode_param(&request->input, params, NULL, "base64", err);
}

int transfer_plan(struct request *request, const char *program, const char *method, const char *path,
                  const json_t *params, struct error *err)
{
    /* By its full path, since a jail may write a directory that is on PATH. */
    LIST_ADD(&request->policy.arena, &request->argv, program);
    LIST_ADD(&request->policy.arena, &request->argv,
             json_object_get(params, "session") ? "anywhere" : "beneath");
    int status = 0;
    if (strcmp(method, "get_file") == 0)
        status = plan_get(request, path, params, err);
    else if (strcmp(method, "list_files") == 0)
        plan_reading(request, "list", path);
    else
        status = plan_put(request, path, params, err);
    LIST_ADD(&request->policy.arena, &request->argv, NULL);
    return status;
}

static bool has_worked(const json_t *result)
{
    return outcome_from_json(result) == OUTCOME_EXITED && member_count(result, "exit_code") == 0;
}

static void set_error(json_t *result, int code)
{
    const char *name = strerrorname_np(code);
    json_object_set_new(result, "file_error", json_string(code && name ? name : "EIO"));
}

/* To a client, a failure is exit code 1 whatever its cause. */
static void read_exit_code(json_t *result)
{
    int code = (int)member_count(result, "exit_code");
    if (code == 0)
        return;
    if (code % FILE_EXIT_UNCHANGED <= FILE_ERRNO_MAX)
        set_error(result, code % FILE_EXIT_UNCHANGED);
    json_object_set_new(result, "exit_code", json_integer(1));
    if (outcome_from_json(result) == OUTCOME_EXITED)
        json_object_set_new(result, "exit_status", json_integer(1));
}

static void set_too_large(json_t *result, const char *message)
{
    json_object_update_new(result, json_pack("{ss ss si ss}", "outcome", "limit", "limit", "output",
                                             "exit_status", 128 + SIGKILL, "error", message));
    set_error(result, EFBIG);
}

static void add_file(json_t *result, const struct capture *output)
{
    const struct buffer *kept = &output->kept;
    json_object_update_new(result, json_pack("{sn sn}", "base64", "size"));
    if (kept->length < FILE_HEADER_BYTES)
        return;
    json_object_set_new(result, "size", json_integer(strtoll(kept->data, NULL, 10)));
    if (output->total > kept->length)
        set_too_large(result, "the file is larger than 12 MiB; read it in parts, with offset and length");
    else if (has_worked(result))
        json_object_set_new(result, "base64",
                            text_base64(kept->data + FILE_HEADER_BYTES, kept->length - FILE_HEADER_BYTES));
}

static const char *type_name(mode_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    return S_ISLNK(mode) ? "symlink" : "other";
}

/* RECORD is one of `list`. Other processes of a session can forge it, so any text must do. */
static json_t *entry_of(const char *record)
{
    char *rest;
    mode_t mode = (mode_t)strtoul(record, &rest, 8);
    json_int_t size = strtoll(rest, &rest, 10), mtime_ms = strtoll(rest, &rest, 10);
    const char *name = *rest ? rest + 1 : rest;
    bool is_exact;
    json_t *entry =
        json_pack("{so ss sI si sI}", "name", text_json_n(name, strlen(name), &is_exact), "type",
                  type_name(mode), "size", size, "mode", (int)(mode & ALLPERMS), "mtime_ms", mtime_ms);
    if (!is_exact)
        json_object_set_new(entry, "name_base64", text_base64(name, strlen(name)));
    return entry;
}

static void add_listing(json_t *result, const struct capture *output)
{
    const struct buffer *kept = &output->kept;
    json_t *files = json_array();
    for (size_t at = 0; at < kept->length && json_array_size(files) <= LISTING_MAX;
         at += strlen(kept->data + at) + 1)
        json_array_append_new(files, entry_of(kept->data + at));
    if (output->total > kept->length || json_array_size(files) > LISTING_MAX)
        set_too_large(result, "the directory has more than 100,000 names, or 12 MiB of them; use a command");
    json_object_set(result, "files", has_worked(result) ? files : json_null());
    json_decref(files);
}

void transfer_add_output(json_t *result, const char *method, const struct capture output[OUTPUT_STREAMS])
{
    bool writes = strcmp(method, "put_file") == 0;
    json_object_update_new(result,
                           json_pack("{so so}", "stdout",
                                     capture_to_json(writes ? &output[0] : &(struct capture){0}, true),
                                     "stderr", capture_to_json(&output[1], true)));
    read_exit_code(result);
    if (strcmp(method, "get_file") == 0)
        add_file(result, &output[0]);
    else if (!writes)
        add_listing(result, &output[0]);
}

void transfer_add_error(json_t *result)
{
    if (has_worked(result) || json_object_get(result, "file_error"))
        return;
    if (outcome_from_json(result) == OUTCOME_CANCELED)
        set_error(result, ECANCELED);
    else
        set_error(result, member_is(result, "limit", "wall_time") ? ETIMEDOUT : EIO);
}

json_t *transfer_withhold_file(json_t *result)
{
    json_t *stored = json_copy(result), *file = json_object_get(result, "base64");
    if (json_is_string(file))
        json_object_set_new(stored, "base64", withhold_value(file, NULL, NULL));
    return stored;
}
