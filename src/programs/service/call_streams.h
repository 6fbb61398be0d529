/* The methods `write_stdin` and `read_output`: from the call that they name to its input or its output. */
#pragma once

#include "programs/service/rpc.h"

int call_streams_write_stdin(struct service *service, const struct ticket *ticket, json_t *params,
                             struct error *err);
int call_streams_read_output(struct service *service, const struct ticket *ticket, json_t *params,
                             struct error *err);
