/* Refuses a run whose tools could change its program or ledger. A resume trusts both, outside any jail. */
#pragma once

#include <jansson.h>

#include "programs/flow/run_dir.h"

enum {
    TAMPER_CHECK_REFUSED = -1 /* an error's code: the program was checked, and tools could change it */
};

/* FIRST is the run's `run` record. SERVICE is the service's answer to `describe`, which lists where tools
 * can write besides the workdir; or NULL, if they can write nowhere else.
 */
int tamper_check_program(const json_t *first, const json_t *service, struct error *err);
int tamper_check_ledger(const struct run_dir *run_dir, const json_t *service, struct error *err);
