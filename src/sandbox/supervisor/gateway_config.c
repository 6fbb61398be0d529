/* Gathers the gateway's configuration from the policy and the host, and sends it. */
#include "sandbox/supervisor/gateway_config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/http.h"

enum {
    TRUST_FILE_LIMIT = 64 << 20,
    SHA1_DIGITS = 40,
    PROXY_URL_VARIABLES = 6 /* the first so many in add_proxy_variables */
};

void gateway_config_add(struct gateway_config *config, enum config_kind kind, const char *text, int fd,
                        uint64_t number)
{
    LIST_ADD(&config->arena, config,
             (struct config_item){kind, arena_copy(&config->arena, text), fd, number});
}

static void add_rules(struct gateway_config *config, enum config_kind kind,
                      const struct network_rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        char text[NETWORK_RULE_SIZE];
        network_rule_format(text, &rules->items[i]);
        gateway_config_add(config, kind, text, -1, 0);
    }
}

void gateway_config_add_network(struct gateway_config *config, const struct network_policy *policy)
{
    char text[NETWORK_RULE_SIZE];
    add_rules(config, CONFIG_ALLOW, &policy->allow);
    add_rules(config, CONFIG_ASK, &policy->ask);
    add_rules(config, CONFIG_DENY, &policy->deny);
    for (size_t i = 0; i < policy->hosts.count; i++) {
        const struct network_host *host = &policy->hosts.items[i];
        gateway_config_add(
            config, CONFIG_HOST,
            arena_printf(&config->arena, "%s=%s", host->name, address_format(text, host->address)), -1, 0);
    }
    if (policy->proxy.host) {
        network_proxy_format(text, &policy->proxy);
        gateway_config_add(config, CONFIG_PROXY, text, -1, 0);
    }
    gateway_config_add(config, CONFIG_MAX_UPLOAD, "", -1, policy->max_upload);
    gateway_config_add(config, CONFIG_BANDWIDTH, "", -1, policy->bandwidth);
    gateway_config_add(config, CONFIG_LATENCY, "", -1, policy->latency_ms);
}

int gateway_config_add_bytes(struct gateway_config *config, enum config_kind kind, const char *name,
                             const char *bytes, size_t length, struct error *err)
{
    AUTO_FD int fd = fd_from_bytes("tooljail-config", bytes, length);
    if (fd < 0)
        return error_set(err, errno, "hold %s for the gateway", name);
    gateway_config_add(config, kind, name, fd_take(&fd), 0);
    return 0;
}

/* The supervisor's own, never a service client's. They may hold a password, so they go in a memfd. */
static int add_proxy_variables(struct gateway_config *config, const struct network_policy *policy,
                               struct error *err)
{
    static const char *const names[] = {"http_proxy",  "HTTP_PROXY", "https_proxy",
                                        "HTTPS_PROXY", "all_proxy",  "ALL_PROXY",
                                        "no_proxy",    "NO_PROXY",   "REQUEST_METHOD"};
    bool names_a_proxy = false;
    for (size_t i = 0; i < PROXY_URL_VARIABLES; i++) {
        const char *value = getenv(names[i]);
        names_a_proxy |= value && *value;
    }
    if (policy->proxy.is_none || !names_a_proxy)
        return 0;
    /* Written straight from the environment, so that no copy stays in the heap. */
    int fd = config->proxy_variables = fd_from_bytes("tooljail-proxies", "", 0);
    bool failed = fd < 0;
    for (size_t i = 0; !failed && i < COUNT(names); i++) {
        const char *value = getenv(names[i]);
        failed = value && (fd_write_all(fd, names[i], strlen(names[i])) < 0 || fd_write_all(fd, "=", 1) < 0 ||
                           fd_write_all(fd, value, strlen(value) + 1) < 0);
    }
    if (failed || lseek(fd, 0, SEEK_SET) < 0)
        return error_set(err, errno, "hold the proxy variables for the gateway");
    return 0;
}

static int add_policy(struct gateway_config *config, const struct policy *policy, struct error *err)
{
    AUTO_JSON json_t *whole = policy_to_json(policy);
    const json_t *network = json_object_get(whole, "network");
    AUTO_JSON json_t *part =
        json_pack("{ss s{sO sO} sO}", "extends", "none", "network", "http", json_object_get(network, "http"),
                  "mocks", json_object_get(network, "mocks"), "secrets", json_object_get(whole, "secrets"));
    AUTO_BUFFER struct buffer text = {0};
    text_add_json_line(&text, part);
    return gateway_config_add_bytes(config, CONFIG_HTTP_POLICY, "the HTTP rules and mocks", text.data,
                                    text.length, err);
}

/* PATH is absolute, or NULL for none. KEY is the option or policy key that named it. */
static int add_file(struct gateway_config *config, const struct host *host, enum config_kind kind,
                    const char *key, const char *path, struct error *err)
{
    for (size_t i = 0; path && i < config->count; i++)
        if (config->items[i].kind == kind && strcmp(config->items[i].text, path) == 0)
            return 0;
    if (!path)
        return 0;
    int fd = host_open_file(host, path, kind == CONFIG_RECORD ? O_WRONLY | O_CREAT : O_RDONLY, err);
    if (fd < 0 && err->code == ENOENT && kind == CONFIG_RECORD)
        error_append(err, "name a file in a directory that exists");
    if (fd < 0 && err->code == ENOENT && kind == CONFIG_REPLAY)
        error_append(err, "make one with --record");
    if (fd < 0)
        return error_context(err, "%s", key);
    gateway_config_add(config, kind, path, fd, 0);
    LIST_ADD(&config->arena, &config->own_files, path);
    /* It will hold cookies and tokens, and may have been made by a jail. */
    return kind == CONFIG_RECORD && fchmod(fd, 0600) < 0 ? error_set(err, errno, "%s: %s", key, path) : 0;
}

static int add_bodies(struct gateway_config *config, const struct host *host,
                      const struct network_policy *network, struct error *err)
{
    for (size_t i = 0; i < network->mocks.count; i++) {
        const struct mock *mock = &network->mocks.items[i];
        for (size_t turn = 0; turn == 0 || turn < mock->replies.count; turn++) {
            const char *file = http_mock_reply(mock, turn)->file;
            /* The gateway knows a body by the path in its copy of the policy, which is JSON. */
            AUTO_JSON json_t *as_text = file ? json_string(file) : json_null();
            if (!as_text)
                return error_set(err, 0, "network.mocks: the path %s is not UTF-8; rename the file", file);
            if (add_file(config, host, CONFIG_MOCK_BODY, "network.mocks", file, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int add_files(struct gateway_config *config, const struct host *host,
                     const struct call_request *request, struct error *err)
{
    const struct network_policy *network = &request->policy->network;
    const char *roots = getenv("SSL_CERT_FILE");
    const struct {
        enum config_kind kind;
        const char *key, *path;
    } files[] = {{CONFIG_ROOTS, "$SSL_CERT_FILE", roots && *roots ? roots : NULL},
                 {CONFIG_CA_FILE, "network.ca_file", network->ca_file},
                 {CONFIG_REPLAY, "--replay", request->replay},
                 {CONFIG_RECORD, "--record", request->record}};
    if (add_bodies(config, host, network, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(files); i++) {
        const char *path =
            files[i].path ? path_join(&config->arena, request->caller->cwd, files[i].path) : NULL;
        if (add_file(config, host, files[i].kind, files[i].key, path, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < CA_BUNDLE_FILES; i++) {
        if (gateway_config_add_bytes(config, CONFIG_CA_BUNDLE, "the certificates", "", 0, err) < 0)
            return -1;
        config->items[config->count - 1].number = i;
    }
    return 0;
}

int gateway_config_gather(struct gateway_config *out, const struct call_request *request, struct error *err)
{
    const struct policy *policy = request->policy;
    const struct network_policy *network = &policy->network;
    for (size_t i = 0; i < request->own_files.count; i++)
        LIST_ADD(&out->arena, &out->own_files, request->own_files.items[i]);
    for (size_t i = 0; i < request->secret_files.count; i++)
        LIST_ADD(&out->arena, &out->secret_files, request->secret_files.items[i]);
    /* Before the secrets, which are overwritten in every variable, and may be a proxy's password too. */
    bool may_dial = !request->replay && (request->is_session || network_permit_rule(network, 0));
    if (may_dial && add_proxy_variables(out, network, err) < 0)
        return -1;
    if (!network->http.count && !network->mocks.count && !network->ca_file && !policy->secrets.count &&
        !request->record && !request->replay)
        return 0;
    if (request->record && request->replay)
        return error_set(err, 0, "give --record or --replay, not both");
    struct host host;
    if (host_open(&host, &out->arena, request->caller, request->workdir, policy, err) < 0)
        return -1;
    if (request->root)
        LIST_ADD(&out->arena, &host.writable, request->root);
    bool failed = add_policy(out, policy, err) < 0 ||
                  gateway_config_add_secrets(out, &host, request, err) < 0 ||
                  add_files(out, &host, request, err) < 0;
    fd_close(&host.root);
    return failed ? -1 : 0;
}

/* A jail may have written the recording, to be served a file that is hidden from it. See har_fields.c. */
static bool may_attach_hidden(const struct plan *plan, const char *recording)
{
    char parent[PATH_MAX], directory[PATH_MAX];
    if (!realpath(path_parent(parent, recording), directory))
        return true;
    for (const struct ruled_path *mask = plan->masks.items; mask < plan->masks.items + plan->masks.count;
         mask++) {
        struct stat status;
        if (mask->rule->hides && path_within(mask->path, directory) &&
            (strspn(path_name(mask->path), "0123456789abcdef") >= SHA1_DIGITS ||
             (lstat(mask->path, &status) == 0 && S_ISDIR(status.st_mode))))
            return true;
    }
    return false;
}

int gateway_config_send_item(const struct config_item *item, int control)
{
    struct config_message message = {.kind = item->kind, .number = item->number};
    snprintf(message.text, sizeof message.text, "%s", item->text);
    size_t length = offsetof(struct config_message, text) + strlen(message.text) + 1;
    return fd_send(control, &message, length, &item->fd, item->fd >= 0);
}

int gateway_config_send(const struct gateway_config *config, int control, struct error *err)
{
    for (size_t i = 0; i <= config->count; i++) {
        struct config_item item = {CONFIG_END, "", -1, 0};
        if (i < config->count)
            item = config->items[i];
        /* A gateway that has hung up has reported why, or its exit status will show it. */
        if (gateway_config_send_item(&item, control) < 0)
            return errno == EPIPE || errno == ECONNRESET ? 0 : error_set(err, errno, "configure the gateway");
    }
    return 0;
}

static int await_gateway(int control, struct error *err)
{
    struct gateway_report report;
    ssize_t length = TEMP_FAILURE_RETRY(recv(control, &report, sizeof report, 0));
    /* A gateway that fails with part of its configuration unread resets the socket. Its report comes next. */
    if (length < 0 && errno == ECONNRESET)
        length = recv(control, &report, sizeof report, 0);
    if (length == sizeof report && report.kind == REPORT_FAILED)
        return error_set(err, 0, "%.*s", (int)sizeof report.failure, report.failure);
    if (length != sizeof report || report.kind != REPORT_READY)
        return error_set(err, 0, "tooljail-gateway-http did not start; run it to see why");
    return 0;
}

int gateway_config_deliver(struct gateway_config *config, int control, struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < config->count; i++)
        if (config->items[i].kind == CONFIG_REPLAY)
            config->items[i].number = may_attach_hidden(plan, config->items[i].text);
    if (gateway_config_send(config, control, err) < 0 || await_gateway(control, err) < 0)
        return -1;
    const struct config_item *filled = config->items + config->count - CA_BUNDLE_FILES;
    for (enum ca_bundle_file file = 0; file < CA_BUNDLE_FILES; file++) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (lseek(filled[file].fd, 0, SEEK_SET) < 0 ||
            buffer_read(&bytes, filled[file].fd, TRUST_FILE_LIMIT) < 0)
            return error_set(err, errno, "read the gateway's certificates");
        ca_bundle_fill(plan, file, arena_copy_n(&plan->arena, buffer_text(&bytes), bytes.length),
                       bytes.length);
    }
    return 0;
}

void gateway_config_free(struct gateway_config *config)
{
    for (size_t i = 0; i < config->count; i++)
        fd_close(&config->items[i].fd);
    arena_free(&config->arena);
    fd_close(&config->proxy_variables);
    *config = GATEWAY_CONFIG_EMPTY;
}
