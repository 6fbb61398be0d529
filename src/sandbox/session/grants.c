/* SESSION_PUBLISH and SESSION_ALLOW, and their record, without which neither takes effect. */
#include <errno.h>
#include <fcntl.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "sandbox/session/session.h"
#include "sandbox/supervisor/egress_growth.h"

#define AUDIT_FILE "audit.jsonl"

struct network_grant {
    struct session *session;
    const struct session_request *request;
    uint16_t host_port;
    char rule[NETWORK_RULE_SIZE];
};

/* Frees FIELDS. The file outlasts the session, and is there even where the session has no log. */
static int record(const struct network_grant *grant, const char *type, json_t *given, struct error *err)
{
    struct session *session = grant->session;
    AUTO_JSON json_t *fields = given;
    json_object_update_new(fields, json_pack("{ss sI}", "name", session->config->name, "uid",
                                             (json_int_t)grant->request->options.uid));
    AUTO_FD int file = openat(session->claim->directory, AUDIT_FILE,
                              O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct events audit = {.fd = file, .id = session->config->id};
    if (file < 0 || !events_write(&audit, type, json_incref(fields)))
        return error_set(err, file < 0 ? errno : audit.error, "record it in %s/sessions/" AUDIT_FILE,
                         session->request.caller->state);
    if (!session_log_event(session, type, json_incref(fields)))
        return error_set(err, 0, "it could not be recorded in the session's log");
    return 0;
}

static int record_port(void *owner, struct error *err)
{
    const struct network_grant *grant = owner;
    return record(grant, "publish",
                  json_pack("{si si}", "port", grant->request->options.port, "host_port", grant->host_port),
                  err);
}

static int record_rule(void *owner, struct error *err)
{
    const struct network_grant *grant = owner;
    return record(grant, "allow", json_pack("{ss}", "rule", grant->rule), err);
}

json_t *session_network_publish(struct session *session, const struct session_request *request,
                                struct error *err)
{
    uint16_t port = request->options.port;
    struct network_grant grant = {
        .session = session, .request = request, .host_port = request->options.host_port};
    if (egress_publish(session->sandbox.egress, port, &grant.host_port,
                       (struct egress_audit){record_port, &grant}, err) < 0)
        return NULL;
    return json_pack("{ss si si}", "type", "published", "port", port, "host_port", grant.host_port);
}

json_t *session_network_allow(struct session *session, const struct session_request *request,
                              struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_grant grant = {.session = session, .request = request};
    struct network_rule rule;
    if (network_rule_parse(&rule, &arena, request->rule ? request->rule : "", err) < 0)
        return NULL;
    network_rule_format(grant.rule, &rule);
    if (egress_allow(session->sandbox.egress, grant.rule, (struct egress_audit){record_rule, &grant}, err) <
        0)
        return NULL;
    return json_pack("{ss ss}", "type", "allowed", "rule", grant.rule);
}
