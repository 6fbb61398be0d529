/* The gateway's reports to the supervisor. */
#include "sandbox/gateway/reporter.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* A failure needs no handling: without a supervisor the socket hangs up, which ends the gateway. */
void reporter_send(struct reporter *reporter, struct gateway_report *report)
{
    report->call = reporter->call;
    report->traffic = reporter->unreported;
    reporter->unreported = (struct traffic){0};
    TEMP_FAILURE_RETRY(send(reporter->fd, report, sizeof *report, MSG_NOSIGNAL));
}

void reporter_refused(struct reporter *reporter, enum refusal_cause cause, const char *host, uint16_t port,
                      const char *detail)
{
    struct gateway_report report = {.kind = REPORT_REFUSED};
    report.refusal.cause = (uint16_t)cause;
    report.refusal.port = port;
    snprintf(report.refusal.host, sizeof report.refusal.host, "%s", host);
    snprintf(report.refusal.detail, sizeof report.refusal.detail, "%s", detail);
    reporter_send(reporter, &report);
}

void reporter_request(struct reporter *reporter, const char *rule, const char *target, const char *hint)
{
    struct gateway_report report = {.kind = REPORT_REQUEST};
    snprintf(report.request.rule, sizeof report.request.rule, "%s", rule);
    snprintf(report.request.target, sizeof report.request.target, "%s", target);
    snprintf(report.request.hint, sizeof report.request.hint, "%s", hint);
    reporter_send(reporter, &report);
}

void reporter_no_record(struct reporter *reporter, const char *name)
{
    struct gateway_report report = {.kind = REPORT_NO_RECORD};
    snprintf(report.name, sizeof report.name, "%s", name);
    reporter_send(reporter, &report);
}

void reporter_traffic(struct reporter *reporter, bool always)
{
    if (always || reporter->unreported.sent_bytes || reporter->unreported.received_bytes)
        reporter_send(reporter, &(struct gateway_report){.kind = REPORT_TRAFFIC});
}

void reporter_end(struct reporter *reporter, const struct error *failure)
{
    struct gateway_report report = {.kind = failure ? REPORT_FAILED : REPORT_DONE};
    if (failure)
        snprintf(report.failure, sizeof report.failure, "%s", failure->message);
    reporter_send(reporter, &report);
}
