/* Plans the jail's CA bundles, and the variables that point its tools at them. */
#include "sandbox/plan/ca_bundle.h"

#include <fcntl.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/planner.h"

#define PEM_PATH "/etc/tooljail-trust.pem"
#define JAVA_PATH "/etc/tooljail-trust.jks"
#define CA_PATH "/etc/tooljail-ca.pem"

enum {
    BUNDLE_LIMIT = 16 << 20
};

/* Placeholders for the files' contents until ca_bundle_fill, which finds them by address. */
static const char unfilled[CA_BUNDLE_FILES];

static const struct {
    const char *path;
    enum ca_bundle_file file;
} files[] = {
    {PEM_PATH, CA_BUNDLE_PEM},
    {JAVA_PATH, CA_BUNDLE_JAVA},
    {CA_PATH, CA_BUNDLE_CA_PEM},
    {"/etc/chromium/policies/managed/tooljail.json", CA_BUNDLE_CHROMIUM},
    {"/etc/opt/chrome/policies/managed/tooljail.json", CA_BUNDLE_CHROMIUM},
    {"/etc/opt/chrome_for_testing/policies/managed/tooljail.json", CA_BUNDLE_CHROMIUM},
};

static const char firefox_policy[] = "{\"policies\": {\"Certificates\": {\"Install\": [\"" CA_PATH "\"]}}}\n";

/* GnuTLS and libcurl take no variable, and read one of these. */
static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt"};
static const char bundle_hint[] =
    "the jail has a copy, with the call's CA added; name other CAs in network.ca_file";

/* The first is OpenSSL's, and Go's. The others are of tools that bring roots of their own. */
static const char *const pem_variables[] = {
    "SSL_CERT_FILE",     "CURL_CA_BUNDLE",      "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",  "DENO_CERT",          "npm_config_cafile"};

/* The database is per call, so a kept home needs scratch space for it. A granted home gets none. */
static void add_nss_database(struct plan *plan)
{
    const char *directory = path_join(&plan->arena, plan->home, ".pki/nssdb");
    enum mount_kind home = plan_mount_at(plan, directory)->kind;
    if (home == MOUNT_KEPT_HOME)
        layout_add(plan, (struct mount){.path = directory, .kind = MOUNT_SCRATCH});
    if (home == MOUNT_KEPT_HOME || home == MOUNT_SCRATCH)
        generated_add(plan, path_join(&plan->arena, directory, "cert9.db"), &unfilled[CA_BUNDLE_NSS]);
}

static void mask_system_bundle(struct planner *planner, const char *path)
{
    struct plan *plan = planner->plan;
    struct host_path found = host_locate(&planner->host, path);
    if (found.error || plan_mount_at(plan, found.path)->kind != MOUNT_READ ||
        planner_hides(planner, found.path))
        return;
    struct error unreadable; /* and so to the tool too */
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int fd = host_open_file(&planner->host, found.path, O_RDONLY, &unreadable);
    if (fd < 0 || buffer_read(&text, fd, BUNDLE_LIMIT) < 0)
        return;
    const char *copy = arena_copy(&plan->arena, buffer_text(&text));
    masks_add(plan, found.path,
              (struct rule){.key = "built-in", .hint = bundle_hint, .has_ca = true, .copy = copy});
}

void ca_bundle_plan_files(struct planner *planner)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < COUNT(system_bundles); i++)
        mask_system_bundle(planner, system_bundles[i]);
    add_nss_database(plan);
    for (size_t i = 0; i < COUNT(files); i++)
        generated_add(plan, files[i].path, &unfilled[files[i].file]);
    generated_add(plan, "/etc/firefox/policies/policies.json", firefox_policy);
    layout_normalize(plan);
}

void ca_bundle_plan_variables(json_t *variables, struct arena *arena)
{
    for (size_t i = 0; i < COUNT(pem_variables); i++)
        environment_define(variables, pem_variables[i], PEM_PATH);

    const char *given = json_string_value(json_object_get(variables, "JAVA_TOOL_OPTIONS"));
    environment_define(variables, "JAVA_TOOL_OPTIONS",
                       arena_printf(arena, "%s%s-Djavax.net.ssl.trustStore=%s", given ? given : "",
                                    given && *given ? " " : "", JAVA_PATH));
}

void ca_bundle_fill(struct plan *plan, enum ca_bundle_file file, const char *bytes, size_t length)
{
    for (struct mount *mount = plan->mounts.items; mount < plan->mounts.items + plan->mounts.count; mount++) {
        if (mount->kind == MOUNT_FILE && mount->source == &unfilled[file]) {
            mount->source = bytes;
            mount->size = length;
        }
    }
    for (size_t i = 0; file == CA_BUNDLE_EXTRA_PEM && i < plan->masks.count; i++) {
        struct ruled_path *mask = &plan->masks.items[i];
        if (!mask->rule->has_ca)
            continue;
        struct rule *filled = arena_alloc(&plan->arena, sizeof *filled);
        *filled = *mask->rule;
        /* Ours goes first: a start-up hook that appends a company's CA looks for that at the end. */
        filled->copy = arena_printf(&plan->arena, "%.*s\n%s", (int)length, bytes, mask->rule->copy);
        mask->rule = filled;
    }
}
