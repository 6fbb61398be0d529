/* Loads the files of the inspecting gateway's configuration, and writes the jail's CA bundles. */
#include "sandbox/gateway/http/inspection.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/x509.h>

#include "lib/base/fd.h"

enum {
    MOCK_BODY_LIMIT = 256 << 20
};

static int take_policy(struct inspection *inspection, int fd, struct error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    struct policy_request request = {.names = {(const char *[]){path}, 1}, .home = "/", .cwd = "/"};
    struct policy *policy = &inspection->policy;
    if (policy_load(policy, &request, err) < 0)
        return -1;
    inspection->mock_turns = arena_alloc(&policy->arena, policy->network.mocks.count * sizeof(size_t));
    return 0;
}

/* They come in the policy's order. */
static int take_secret(struct inspection *inspection, int fd, struct error *err)
{
    struct policy *policy = &inspection->policy;
    AUTO_BUFFER struct buffer both = {0};
    if (inspection->secrets.count == policy->secrets.count ||
        buffer_read(&both, fd, (size_t)2 * SECRET_LIMIT) < 0 || both.length / 2 < SECRET_MINIMUM)
        return error_set(err, EPROTO, "receive it");
    size_t length = both.length / 2;
    struct loaded_secret secret = {&policy->secrets.items[inspection->secrets.count],
                                   arena_copy_n(&policy->arena, both.data, length),
                                   arena_copy_n(&policy->arena, both.data + length, length)};
    LIST_ADD(&policy->arena, &inspection->secrets, secret);
    return 0;
}

static int take_body(struct inspection *inspection, const char *path, int fd, struct error *err)
{
    struct mock_body body = {.file = arena_copy(&inspection->policy.arena, path)};
    int result = buffer_read(&body.bytes, fd, MOCK_BODY_LIMIT);
    LIST_ADD(&inspection->policy.arena, &inspection->bodies, body);
    return result < 0 ? error_set(err, errno, "read it, up to %d MiB", MOCK_BODY_LIMIT >> 20) : 0;
}

static int load_file(struct inspection *inspection, struct config_item *item, struct error *err)
{
    if (item->kind == CONFIG_CA_BUNDLE)
        return 0;
    AUTO_FD int fd = fd_take(&item->fd);
    switch (item->kind) {
    case CONFIG_HTTP_POLICY:
        return take_policy(inspection, fd, err);
    case CONFIG_SECRET:
        return take_secret(inspection, fd, err);
    case CONFIG_ROOTS:
    case CONFIG_CA_FILE:
        return ca_bundle_read(&inspection->tls.ca_bundle, fd, item->kind == CONFIG_CA_FILE, err);
    case CONFIG_MOCK_BODY:
        return take_body(inspection, item->text, fd, err);
    case CONFIG_RECORD:
        inspection->recorder.fd = fd_take(&fd);
        return 0;
    case CONFIG_REPLAY:
        inspection->inspector.offline = true;
        return replay_load(&inspection->replay, fd, item->number ? NULL : item->text, err);
    default:
        return error_set(err, EPROTO, "receive it");
    }
}

/* A system may have none. */
static int read_system_roots(struct ca_bundle *ca_bundle, struct error *err)
{
    const char *path = X509_get_default_cert_file();
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", path);
    return ca_bundle_read(ca_bundle, fd, false, err) < 0 ? error_context(err, "%s", path) : 0;
}

int inspection_set_up(struct inspection *inspection, struct server_config *config, struct error *err)
{
    struct config_item *first = config->inspector_files.items, *end = first + config->inspector_files.count;
    struct ca_bundle *ca_bundle = &inspection->tls.ca_bundle;
    bool has_roots = false;
    inspection->recorder.fd = -1;
    for (struct config_item *item = first; item < end; item++) {
        has_roots |= item->kind == CONFIG_ROOTS;
        if (load_file(inspection, item, err) < 0)
            return error_context(err, "%s", item->text);
    }
    if ((!has_roots && read_system_roots(ca_bundle, err) < 0) || tls_init(&inspection->tls, err) < 0)
        return -1;
    for (struct config_item *item = first; item < end; item++) {
        AUTO_FD int fd = fd_take(&item->fd);
        if (item->kind == CONFIG_CA_BUNDLE &&
            ca_bundle_write(ca_bundle, (enum ca_bundle_file)item->number, fd) < 0)
            return error_set(err, errno, "write the certificates that the jail trusts");
    }
    /* Last, so that a call that is refused leaves the earlier recording as it was. */
    return inspection->recorder.fd < 0 ? 0 : recorder_start(&inspection->recorder, err);
}
