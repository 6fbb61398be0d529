/* The JSON Schemas of what users write and read. They use only what draft 7 and 2020-12 have in common. */
#pragma once

#include <jansson.h>

/* Made from the policy's own table. It checks keys and shapes; the loader also checks the values. */
json_t *schemas_policy(void);
/* The params of `run`. */
json_t *schemas_request(void);
json_t *schemas_result(void);
