/* The gateway's reports to the supervisor. */
#include "sandbox/gateway/reporter.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A failure needs no handling: without a supervisor the line hangs up, which ends the gateway. */
static void send_report(struct reporter *reporter, enum report_kind kind, struct report *report)
{
    report->kind = kind;
    report->total = reporter->reported = reporter->total;
    TEMP_FAILURE_RETRY(send(reporter->fd, report, sizeof *report, MSG_NOSIGNAL));
}

void reporter_refused(struct reporter *reporter, enum refusal_cause cause, const char *host, uint16_t port,
                      const char *detail)
{
    struct report report = {0};
    report.refusal.cause = (uint16_t)cause;
    report.refusal.port = port;
    snprintf(report.refusal.host, sizeof report.refusal.host, "%s", host);
    snprintf(report.refusal.detail, sizeof report.refusal.detail, "%s", detail);
    send_report(reporter, REPORT_REFUSED, &report);
}

void reporter_connection(struct reporter *reporter, const struct connection_record *record)
{
    struct report report = {0};
    report.connection = *record;
    send_report(reporter, REPORT_CONNECTION, &report);
}

void reporter_question(struct reporter *reporter, const struct question *question)
{
    send_report(reporter, REPORT_QUESTION, &(struct report){.question = *question});
}

void reporter_request(struct reporter *reporter, const char *rule, const char *target, const char *hint)
{
    struct report report = {0};
    snprintf(report.request.rule, sizeof report.request.rule, "%s", rule);
    snprintf(report.request.target, sizeof report.request.target, "%s", target);
    snprintf(report.request.hint, sizeof report.request.hint, "%s", hint);
    send_report(reporter, REPORT_REQUEST, &report);
}

void reporter_no_record(struct reporter *reporter, const char *name)
{
    struct report report = {0};
    snprintf(report.name, sizeof report.name, "%s", name);
    send_report(reporter, REPORT_NO_RECORD, &report);
}

void reporter_failure(struct reporter *reporter, enum report_kind kind, const struct failure *failure)
{
    struct report report = {0};
    report.problem = *failure;
    send_report(reporter, kind, &report);
}

void reporter_ready(struct reporter *reporter)
{
    send_report(reporter, REPORT_READY, &(struct report){0});
}

void reporter_traffic(struct reporter *reporter, bool always)
{
    if (always || memcmp(&reporter->total, &reporter->reported, sizeof reporter->total) != 0)
        send_report(reporter, REPORT_TRAFFIC, &(struct report){0});
}

void reporter_end(struct reporter *reporter, const struct error *failure)
{
    struct report report = {0};
    if (failure)
        snprintf(report.failure, sizeof report.failure, "%s", failure->message);
    send_report(reporter, failure ? REPORT_FAILED : REPORT_DONE, &report);
}
