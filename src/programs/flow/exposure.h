/* Refuses a run whose tools could change its program or its ledger. A resume trusts both, outside any jail.
 */
#pragma once

#include <jansson.h>

#include "programs/flow/place.h"

enum {
    EXPOSURE_REFUSED = -1 /* an error's code, where the check of a program was made and it did not pass */
};

/*
 * FIRST is the run's `run` record. SERVICE is what its service describes, which tells where else than in the
 * workdir a tool can write; or NULL, if there is no such place.
 */
int exposure_check_program(const json_t *first, const json_t *service, struct error *err);
int exposure_check_ledger(const struct place *place, const json_t *service, struct error *err);
