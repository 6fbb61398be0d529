/* Gathers what the inspecting gateway needs from the host, and hands it over before the jail exists. */
#include "sandbox/supervisor/briefing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/http.h"
#include "sandbox/gateway/protocol.h"
#include "sandbox/supervisor/proxy_variables.h"

enum {
    TRUST_FILE_LIMIT = 64 << 20,
    SHA1_DIGITS = 40
};

int briefing_add_bytes(struct briefing *briefing, enum brief_kind kind, const char *name, const char *bytes,
                       size_t length, struct error *err)
{
    AUTO_FD int fd = fd_holding("tooljail-briefing", bytes, length);
    if (fd < 0)
        return error_set(err, errno, "hold %s for the gateway", name);
    LIST_ADD(&briefing->arena, briefing, (struct briefing_item){kind, name, fd_take(&fd)});
    return 0;
}

static int add_policy(struct briefing *briefing, const struct policy *policy, struct error *err)
{
    AUTO_JSON json_t *whole = policy_to_json(policy);
    const json_t *network = json_object_get(whole, "network");
    AUTO_JSON json_t *part =
        json_pack("{ss s{sO sO} sO}", "extends", "none", "network", "http", json_object_get(network, "http"),
                  "mocks", json_object_get(network, "mocks"), "secrets", json_object_get(whole, "secrets"));
    AUTO_BUFFER struct buffer text = {0};
    text_add_json_line(&text, part);
    return briefing_add_bytes(briefing, BRIEF_POLICY, "the HTTP rules and mocks", text.data, text.length,
                              err);
}

/* PATH is absolute, or NULL for none. KEY says who named it. */
static int add_file(struct briefing *briefing, const struct host *host, enum brief_kind kind, const char *key,
                    const char *path, struct error *err)
{
    for (size_t i = 0; path && i < briefing->count; i++)
        if (briefing->items[i].kind == kind && strcmp(briefing->items[i].name, path) == 0)
            return 0;
    if (!path)
        return 0;
    int fd = host_open_file(host, path, kind == BRIEF_RECORD ? O_WRONLY | O_CREAT : O_RDONLY, err);
    if (fd < 0 && err->code == ENOENT && kind == BRIEF_RECORD)
        error_append(err, "name a file in a directory that exists");
    if (fd < 0 && err->code == ENOENT && kind == BRIEF_REPLAY)
        error_append(err, "make one with --record");
    if (fd < 0)
        return error_context(err, "%s", key);
    LIST_ADD(&briefing->arena, briefing, (struct briefing_item){kind, path, fd});
    LIST_ADD(&briefing->arena, &briefing->own_files, path);
    /* It will hold cookies and tokens, and may have been made by a jail. */
    return kind == BRIEF_RECORD && fchmod(fd, 0600) < 0 ? error_set(err, errno, "%s: %s", key, path) : 0;
}

static int add_bodies(struct briefing *briefing, const struct host *host,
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
            if (add_file(briefing, host, BRIEF_BODY, "network.mocks", file, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int add_files(struct briefing *briefing, const struct host *host, const struct call_request *request,
                     struct error *err)
{
    const struct network_policy *network = &request->policy->network;
    const char *roots = getenv("SSL_CERT_FILE");
    const struct {
        enum brief_kind kind;
        const char *key, *path;
    } files[] = {{BRIEF_ROOTS, "$SSL_CERT_FILE", roots && *roots ? roots : NULL},
                 {BRIEF_CA_FILE, "network.ca_file", network->ca_file},
                 {BRIEF_REPLAY, "--replay", request->replay},
                 {BRIEF_RECORD, "--record", request->record}};
    if (add_bodies(briefing, host, network, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(files); i++) {
        const char *path =
            files[i].path ? path_join(&briefing->arena, request->caller->cwd, files[i].path) : NULL;
        if (add_file(briefing, host, files[i].kind, files[i].key, path, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < TRUST_FILES; i++)
        if (briefing_add_bytes(briefing, BRIEF_TRUST, "the certificates", "", 0, err) < 0)
            return -1;
    return 0;
}

int briefing_gather(struct briefing *out, const struct call_request *request, struct error *err)
{
    const struct policy *policy = request->policy;
    const struct network_policy *network = &policy->network;
    for (size_t i = 0; i < request->secret_files.count; i++)
        LIST_ADD(&out->arena, &out->secret_files, request->secret_files.items[i]);
    /* Before the secrets, which are overwritten in every variable, and may be a proxy's password too. */
    if (!request->replay && proxy_variables_hold(&out->proxy_variables, network, err) < 0)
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
    bool failed = add_policy(out, policy, err) < 0 || briefing_add_secrets(out, &host, request, err) < 0 ||
                  add_files(out, &host, request, err) < 0;
    fd_close(&host.root);
    return failed ? -1 : 0;
}

/* A jail may have written the recording, to be served a file that is hidden from it. See har_body.c. */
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

static int send_items(const struct briefing *briefing, const struct plan *plan, int line)
{
    for (const struct briefing_item *item = briefing->items; item < briefing->items + briefing->count;
         item++) {
        struct brief brief = {.kind = item->kind,
                              .stands_alone =
                                  item->kind == BRIEF_REPLAY && may_attach_hidden(plan, item->name)};
        snprintf(brief.name, sizeof brief.name, "%s", item->name);
        if (fd_send(line, &brief, sizeof brief, &item->fd, 1) < 0)
            return -1;
    }
    return fd_send(line, &(struct brief){.kind = BRIEF_END}, sizeof(struct brief), NULL, 0);
}

static int await_gateway(int line, struct error *err)
{
    struct report report;
    ssize_t length = TEMP_FAILURE_RETRY(recv(line, &report, sizeof report, 0));
    /* A gateway that fails with some of its briefing unread resets the line. Its report comes next. */
    if (length < 0 && errno == ECONNRESET)
        length = recv(line, &report, sizeof report, 0);
    if (length == sizeof report && report.kind == REPORT_FAILED)
        return error_set(err, 0, "%.*s", (int)sizeof report.failure, report.failure);
    if (length != sizeof report || report.kind != REPORT_READY)
        return error_set(err, 0, "tooljail-gateway-http did not start; run it to see why");
    return 0;
}

int briefing_deliver(struct briefing *briefing, int line, struct plan *plan, struct error *err)
{
    if (send_items(briefing, plan, line) < 0 && errno != EPIPE && errno != ECONNRESET)
        return error_set(err, errno, "brief the gateway");
    if (await_gateway(line, err) < 0)
        return -1;
    const struct briefing_item *filled = briefing->items + briefing->count - TRUST_FILES;
    for (enum trust_file file = 0; file < TRUST_FILES; file++) {
        AUTO_BUFFER struct buffer bytes = {0};
        if (lseek(filled[file].fd, 0, SEEK_SET) < 0 ||
            buffer_read(&bytes, filled[file].fd, TRUST_FILE_LIMIT) < 0)
            return error_set(err, errno, "read the gateway's certificates");
        trust_fill(plan, file, arena_copy_n(&plan->arena, buffer_text(&bytes), bytes.length), bytes.length);
    }
    return 0;
}

void briefing_free(struct briefing *briefing)
{
    for (size_t i = 0; i < briefing->count; i++)
        fd_close(&briefing->items[i].fd);
    arena_free(&briefing->arena);
    fd_close(&briefing->proxy_variables);
    *briefing = BRIEFING_EMPTY;
}
