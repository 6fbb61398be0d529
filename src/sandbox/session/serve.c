/* The life of a session's supervisor. */
#include "sandbox/session/serve.h"

void session_serve(const struct session_config *config, struct session_claim *claim, json_t *record)
{
    (void)record;
    session_claim_release(claim, config->name, false);
}
