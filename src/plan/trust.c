/* Plans the files of the certificates that a jail trusts, and the variables that lead its tools there. */
#include "plan/trust.h"

#include "plan/planner.h"

static const char *const paths[TRUST_FILES] = {
    [TRUST_PEM] = "/etc/tooljail-trust.pem", [TRUST_JAVA] = "/etc/tooljail-trust.jks"};

/* The first is OpenSSL's, and Go's. The others are of tools that bring roots of their own. */
static const char *const pem_variables[] = {
    "SSL_CERT_FILE",     "CURL_CA_BUNDLE",      "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",  "DENO_CERT",          "npm_config_cafile"};

void trust_plan_files(struct plan *plan)
{
    for (size_t i = 0; i < TRUST_FILES; i++)
        LIST_ADD(&plan->arena, &plan->mounts,
                 (struct mount){.path = paths[i], .kind = MOUNT_FILE, .source = "", .type = S_IFREG});
}

void trust_plan_variables(json_t *variables, struct arena *arena)
{
    for (size_t i = 0; i < COUNT(pem_variables); i++)
        environment_define(variables, pem_variables[i], paths[TRUST_PEM]);

    const char *given = json_string_value(json_object_get(variables, "JAVA_TOOL_OPTIONS"));
    environment_define(variables, "JAVA_TOOL_OPTIONS",
                       arena_printf(arena, "%s%s-Djavax.net.ssl.trustStore=%s", given ? given : "",
                                    given && *given ? " " : "", paths[TRUST_JAVA]));
}

void trust_fill(struct plan *plan, enum trust_file file, const char *bytes, size_t length)
{
    for (struct mount *mount = plan->mounts.items; mount < plan->mounts.items + plan->mounts.count; mount++) {
        if (mount->kind == MOUNT_FILE && mount->path == paths[file]) {
            mount->source = bytes;
            mount->size = length;
        }
    }
}
