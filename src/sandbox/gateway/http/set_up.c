/* Takes the supervisor's briefing: all that the inspecting gateway needs from files. */
#include "sandbox/gateway/http/inspection.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/x509.h>
#include <string.h>

#include "lib/base/fd.h"
#include "sandbox/gateway/briefing.h"

enum {
    MOCK_BODY_LIMIT = 256 << 20
};

struct briefing {
    struct inspection *inspection;
    bool has_roots;
    int trust_files[TRUST_FILES];
    size_t trust_count;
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
    struct kept_secret secret = {&policy->secrets.items[inspection->secrets.count],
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

static int take_brief(struct briefing *briefing, const struct brief *brief, int *fd, struct error *err)
{
    struct inspection *inspection = briefing->inspection;
    switch (brief->kind) {
    case BRIEF_POLICY:
        return take_policy(inspection, *fd, err);
    case BRIEF_SECRET:
        return take_secret(inspection, *fd, err);
    case BRIEF_ROOTS:
        briefing->has_roots = true;
        return trust_read(&inspection->tls.trust, *fd, false, err);
    case BRIEF_CA_FILE:
        return trust_read(&inspection->tls.trust, *fd, true, err);
    case BRIEF_BODY:
        return take_body(inspection, brief->name, *fd, err);
    case BRIEF_RECORD:
        inspection->recorder.fd = fd_take(fd);
        return 0;
    case BRIEF_REPLAY:
        inspection->inspector.offline = true;
        return replay_load(&inspection->replay, *fd, brief->stands_alone ? NULL : brief->name, err);
    default:
        if (brief->kind != BRIEF_TRUST || briefing->trust_count == TRUST_FILES)
            return error_set(err, 0, "a briefing of no known kind; install tooljail again");
        briefing->trust_files[briefing->trust_count++] = fd_take(fd);
        return 0;
    }
}

static int receive(struct briefing *briefing, int control, struct error *err)
{
    for (;;) {
        struct brief brief;
        AUTO_FD int fd = -1;
        ssize_t length = fd_receive(control, &brief, sizeof brief, &fd, 1);
        if (length != sizeof brief)
            return error_set(err, length < 0 ? errno : EPROTO, "receive the briefing");
        if (brief.kind == BRIEF_END)
            return 0;
        if (take_brief(briefing, &brief, &fd, err) < 0)
            return error_context(err, "%s", brief.name);
    }
}

/* A system may have none. */
static int read_system_roots(struct trust *trust, struct error *err)
{
    const char *path = X509_get_default_cert_file();
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", path);
    return trust_read(trust, fd, false, err) < 0 ? error_context(err, "%s", path) : 0;
}

int inspection_set_up(struct inspection *inspection, int control, struct error *err)
{
    struct briefing briefing = {.inspection = inspection};
    struct trust *trust = &inspection->tls.trust;
    inspection->recorder.fd = -1;
    if (receive(&briefing, control, err) < 0 || (!briefing.has_roots && read_system_roots(trust, err) < 0) ||
        tls_init(&inspection->tls, err) < 0)
        return -1;
    for (enum trust_file file = 0; file < TRUST_FILES; file++) {
        AUTO_FD int fd = briefing.trust_files[file];
        if (trust_write(trust, file, fd) < 0)
            return error_set(err, errno, "write the certificates that the jail trusts");
    }
    /* Last, so that a call that is refused leaves the earlier recording as it was. */
    return inspection->recorder.fd < 0 ? 0 : recorder_start(&inspection->recorder, err);
}
