/* Builds a call from a request, and enforces the operator's boundary: a request can only narrow a policy. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/db/record_key.h"
#include "programs/service/catalog.h"

#define AUTO_REQUEST __attribute__((cleanup(request_free)))

/* What the operator has set. */
struct service_config {
    struct catalog catalog;
    struct caller caller;
    const char *root;             /* clean and link-free */
    const char *runner, *differ;  /* the paths of tooljail and tooljail-diff, which run outside any jail */
    const char *mcp;              /* that of tooljail-mcp, or NULL */
    const char *file_tool;        /* that of tooljail-file, which runs inside one */
    const char *cgroup_dir;       /* or NULL */
    struct string_list hidden;    /* from every jail: the socket and the policies */
    struct string_list protected; /* absolute; never writable from a jail */
};

struct request {
    struct policy policy; /* owns only what was narrowed, and borrows the rest from the catalog */
    const struct catalog_entry *unnarrowed; /* NULL if the request has changed the policy */
    struct string_list argv;                /* and a last NULL */
    struct string_list caller_env;          /* likewise, as NAME=VALUE; or with no items */
    const char *workdir, *cwd;
    const char *record, *replay; /* or NULL */
    struct buffer input;
    bool reads_file; /* the tool's stdout is the file that was asked for; see transfer_add_file */
};

/*
 * METHOD is run, put_file or get_file, and PARAMS fit its table. Fails with an rpc_code. OUT needs
 * request_free either way, and lasts only until the catalog is loaded again.
 */
int request_build(struct request *out, const struct service_config *config, const char *method,
                  json_t *params, struct error *err);
void request_free(struct request *request);

const char *request_policy_name(const json_t *params);
/* Equal for two requests that agree but for `key`, `labels`, `events`, `caller_env` and `approved`. It is an
 * HMAC with KEY if it covers anything that the store withholds. */
void request_fingerprint(char out[POLICY_SHA256_SIZE], const struct record_key *key, const char *method,
                         json_t *params);
/* Whether a call that is cut off under POLICY can have changed nothing outside its jail. */
bool request_is_repeatable(const struct policy *policy);
