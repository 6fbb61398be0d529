/*
 * A session's terms: what is fixed at its start. They are params of session_open: `policy`, an absolute
 * `workdir`, and perhaps `limits`, `env`, `caller_env` and `labels`. If the service made the workdir, they
 * also have its `fresh_inode`. Each function that fails does so with an rpc_code.
 */
#pragma once

#include "programs/service/request.h"

/* For a session that METHOD starts. What PARAMS leave out is as in PREVIOUS, which may be NULL. */
json_t *terms_choose(const struct service_config *config, const char *method, json_t *params,
                     json_t *previous);
/* Fails if PARAMS ask the session NAME for other terms than it has. */
int terms_check(const struct service_config *config, const char *name, json_t *terms, const char *method,
                json_t *params, struct error *err);
/* A digest of all that the operator's policies contribute to a jail on TERMS; "" if its policy is gone. */
void terms_digest_boundary(char out[POLICY_SHA256_SIZE], const struct service_config *config,
                           const json_t *terms);

/* Makes a directory beneath the root for the session ID, and makes it the workdir of TERMS. */
int terms_make_workdir(json_t *terms, const struct service_config *config, const char *id, struct error *err);
bool terms_have_fresh_workdir(const json_t *terms);
/* Removes that directory and all beneath it. It enters a user namespace, so call it in a child. */
int terms_remove_workdir(const json_t *terms, const struct service_config *config, struct error *err);
