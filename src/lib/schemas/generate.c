/* A build tool: prints the policy's JSON Schema, to be installed. */
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/schemas/schemas.h"

int main(void)
{
    AUTO_JSON json_t *schema = schemas_policy();
    return json_dumpf(schema, stdout, JSON_INDENT(2)) < 0 || puts("") < 0 || fflush(stdout) != 0;
}
