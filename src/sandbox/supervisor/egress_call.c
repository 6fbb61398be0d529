/* Turns the gateway's reports about one call into its violations, notices, questions and events. */
#include "sandbox/supervisor/egress_call.h"

#include <inttypes.h>

#include "lib/base/text.h"
#include "sandbox/monitor/connect.h"

enum {
    NAMED_LIMIT = 9 /* failures with a notice of their own; a tenth notice counts the rest */
};

static int take_question(struct egress_call *call, struct question *question, struct error *err)
{
    question->op[sizeof question->op - 1] = question->rule[sizeof question->rule - 1] = '\0';
    question->target[sizeof question->target - 1] = '\0';
    if (question->slot >= QUESTION_LIMIT || !call->asked(call->owner, question))
        return error_set(err, 0, "the gateway sent a report with a question out of turn");
    return 0;
}

static void take_request(const struct egress_call *call, struct refused_request *request)
{
    request->rule[sizeof request->rule - 1] = request->target[sizeof request->target - 1] = '\0';
    request->hint[sizeof request->hint - 1] = '\0';
    struct finding finding;
    finding_set(&finding, BOUNDARY_NETWORK, "request", request->target, request->rule, request->hint);
    call->refused(call->owner, &finding);
}

static void take_failure(struct egress_call *call, enum report_kind kind, struct failure *failure)
{
    failure->target[sizeof failure->target - 1] = failure->cause[sizeof failure->cause - 1] = '\0';
    if (kind == REPORT_CONNECT_FAILED) {
        if (call->connect_failures++ < NAMED_LIMIT)
            notices_printf(call->notices, "connect_failed", NULL, "the connection to %s failed: %s",
                           failure->target, failure->cause);
        return;
    }
    struct error loss;
    if (failure->bytes)
        error_format(&loss, 0, "at least %" PRIu64 " of the bytes that the tool sent did not reach %s: %s",
                     failure->bytes, failure->target, failure->cause);
    else
        error_format(&loss, 0, "the last bytes that the tool sent may not have reached %s: %s",
                     failure->target, failure->cause);
    if (call->losses++ < NAMED_LIMIT)
        notices_printf(call->notices, "not_delivered", NULL, "%s", loss.message);
    if (failure->fatal && !call->loss.message[0])
        call->loss = loss;
}

int egress_call_take(struct egress_call *call, struct gateway_report *report, struct error *err)
{
    if (report->kind == REPORT_REFUSED) {
        struct finding finding = {0};
        connect_explain(&report->refusal, call->session, &finding);
        call->refused(call->owner, &finding);
    } else if (report->kind == REPORT_CONNECTION) {
        struct connection_record *record = &report->connection;
        record->target[sizeof record->target - 1] = record->address[sizeof record->address - 1] = '\0';
        call->connection(call->owner, record->target, record->address, record->traffic);
    } else if (report->kind == REPORT_REQUEST) {
        take_request(call, &report->request);
    } else if (report->kind == REPORT_NO_RECORD) {
        notices_printf(call->notices, "not_visible", NULL,
                       "the jail's name server has only addresses, so the empty answer for another record of "
                       "%.*s may be wrong; look it up outside, or over HTTPS",
                       HOST_SIZE - 1, report->name);
    } else if (report->kind == REPORT_CONNECT_FAILED || report->kind == REPORT_NOT_DELIVERED) {
        take_failure(call, (enum report_kind)report->kind, &report->failed);
    } else if (report->kind == REPORT_QUESTION) {
        return take_question(call, &report->question, err);
    } else if (report->kind != REPORT_TRAFFIC) {
        return error_set(err, 0, "the gateway sent a report of no known kind");
    }
    return 0;
}

void egress_call_sum_up(struct egress_call *call)
{
    if (call->connect_failures > NAMED_LIMIT)
        notices_printf(call->notices, "connect_failed", NULL, "connections failed to %zu more hosts or ports",
                       call->connect_failures - NAMED_LIMIT);
    if (call->losses > NAMED_LIMIT)
        notices_printf(call->notices, "not_delivered", NULL, "bytes did not reach %zu more hosts or ports",
                       call->losses - NAMED_LIMIT);
    call->connect_failures = call->losses = 0;
}

json_t *egress_connection_to_json(const char *target, const char *address, struct traffic traffic)
{
    return json_pack("{so so sI sI}", "target", text_json(target), "address", text_json(address),
                     "sent_bytes", (json_int_t)traffic.sent_bytes, "received_bytes",
                     (json_int_t)traffic.received_bytes);
}
