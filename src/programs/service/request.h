/* Builds a call from a request, and enforces the operator's boundary: a request can only narrow a policy. */
#pragma once

#include <sys/ioctl.h>
#include <sys/resource.h>

#include "lib/base/buffer.h"
#include "lib/db/record_key.h"
#include "programs/service/catalog.h"
#include "sandbox/supervisor/call.h"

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
    struct rlimit open_files;     /* as the service was started, before it raised its own; for the tools */
};

struct request {
    struct policy policy; /* owns only what was narrowed, and borrows the rest from the catalog */
    const struct catalog_entry *unnarrowed; /* NULL if the request has changed the policy */
    struct string_list argv;                /* and a last NULL */
    struct string_list caller_env;          /* likewise, as NAME=VALUE; or with no items */
    const char *workdir, *cwd;
    const char *record, *replay; /* or NULL */
    struct buffer input;
    bool reads_file;         /* the tool's stdout is the file, or the listing, that was asked for */
    struct string_list env;  /* in a session: the call's own, as NAME=VALUE */
    struct winsize terminal; /* in a session; zero for none */
};

/*
 * METHOD is run or one that moves a file, and PARAMS fit its table. Fails with an rpc_code. OUT needs
 * request_free either way, and lasts only until the catalog is loaded again.
 */
int request_build(struct request *out, const struct service_config *config, const char *method,
                  json_t *params, struct error *err);
/* The same for the jail of a session on TERMS (session_terms.h), which has no command. */
int request_build_session(struct request *out, const struct service_config *config, json_t *terms,
                          struct error *err);
/* The same for a call in such a session, whose LIMITS it can only lower. */
int request_build_in_session(struct request *out, const struct service_config *config, const char *method,
                             json_t *params, const json_t *terms, const struct limits *limits,
                             struct error *err);
void request_free(struct request *request);
/* Copies to OUT those of REQUEST's limits that PARAMS name. */
void request_copy_named_limits(struct limits *out, const struct request *request, json_t *params);

/* What REQUEST and the operator say of a jail: the members up to `client_environment`. */
struct call_request request_to_call(struct arena *arena, const struct service_config *config,
                                    const struct request *request);
struct string_list request_own_files(struct arena *arena, const struct service_config *config);
struct string_list request_secret_files(struct arena *arena, const struct service_config *config);

bool request_has_terminal(const json_t *params);
/* Whether the input comes by `write_stdin`. */
bool request_has_open_stdin(const json_t *params);
/* Whether the call is in the background, or waits in a session for what its client types. */
bool request_is_open_ended(const json_t *params);
/* Reads `rows` and `columns`. Fails with an rpc_code. */
int request_read_size(struct winsize *out, const json_t *size, struct error *err);

const char *request_policy_name(const json_t *params);
/* Equal for two requests that agree but for `key`, `labels`, `events`, `background`, `caller_env` and
 * `approved`. It is an HMAC with KEY if it covers anything that the store withholds. */
void request_fingerprint(char out[POLICY_SHA256_SIZE], const struct record_key *key, const char *method,
                         json_t *params);
/* Whether a call that is cut off under POLICY can have changed nothing outside its jail. */
bool request_is_repeatable(const struct policy *policy);
