/* The JSON-RPC library: the line splitter, the server and the client. */
#include "unit.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "lib/rpc/client.h"
#include "lib/rpc/server.h"

/* Returns TEXT with " for each ', which keeps the JSON below readable. It lasts until the next call. */
static const char *quoted(const char *text)
{
    static char out[1024];
    assert_true(strlen(text) < sizeof out);
    for (size_t i = 0; i <= strlen(text); i++)
        out[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    return out;
}

static void note_line(void *log, const char *line, size_t length)
{
    buffer_printf(log, "<%.*s>", line ? (int)length : 1, line ? line : "!");
}

TEST(lines_are_the_same_however_the_stream_is_cut)
{
    static const char stream[] = "one\n \r\n\nfour\nfive!\nfar too long\nend";
    for (size_t piece = 1; piece < sizeof stream; piece++) {
        AUTO_BUFFER struct buffer log = {0};
        struct rpc_lines lines = {.max = 4, .received = note_line, .owner = &log};
        for (size_t at = 0; at < strlen(stream); at += piece) {
            rpc_lines_add_all(&lines, stream + at, strnlen(stream + at, piece));
            assert_true(lines.partial.length <= lines.max);
        }
        assert_string_equal(log.data, "<one><four><!><!>");
        rpc_lines_end(&lines);
        assert_string_equal(log.data, "<one><four><!><!><end>");
    }
}

TEST(one_step_takes_one_line_and_the_end_of_a_skipped_one_is_not_delivered)
{
    AUTO_BUFFER struct buffer log = {0};
    struct rpc_lines lines = {.max = 4, .received = note_line, .owner = &log};
    assert_int_equal(rpc_lines_add(&lines, "a\nb\n", 4), 2);
    assert_int_equal(rpc_lines_add(&lines, "12345", 5), 5);
    assert_int_equal(rpc_lines_add(&lines, "6", 1), 1);
    rpc_lines_end(&lines);
    assert_string_equal(log.data, "<a><!>");
}

struct fixture {
    struct rpc_connection connection;
    struct buffer sent;
    struct rpc_request held;
    int idle, responses;
};

static int echo(const struct rpc_request *request, struct error *err)
{
    (void)err;
    rpc_answer(request, request->params ? json_incref(request->params) : json_null());
    return 0;
}

static int hold(const struct rpc_request *request, struct error *err)
{
    (void)err;
    ((struct fixture *)request->connection->owner)->held = rpc_hold(request);
    return 0;
}

static int fail_with_errno(const struct rpc_request *request, struct error *err)
{
    return error_set(err, EIO, "%s", request->method);
}

static void record(void *fixture, const json_t *message)
{
    text_add_json_line(&((struct fixture *)fixture)->sent, message);
}

static bool refuse_approvals(const struct rpc_request *request, const struct rpc_method *method)
{
    if (!method || !method->is_approval)
        return true;
    rpc_refuse(request, RPC_NOT_PERMITTED, json_true(), "no");
    return false;
}

static void count_idle(void *fixture)
{
    ((struct fixture *)fixture)->idle++;
}

static void count_response(void *fixture, const json_t *message)
{
    ((struct fixture *)fixture)->responses += json_is_object(message);
}

static const struct rpc_param closed[] = {{"path", PARAM_TEXT, true}, {"count", PARAM_COUNT, false}, {0}};
static const struct rpc_param open_ended[] = {{"argv", PARAM_WORDS, false}, {.kind = PARAM_ANY}};
static const struct rpc_method methods[] = {
    {"closed", closed, echo, false},
    {"open", open_ended, echo, false},
    {"raw", NULL, echo, false},
    {"hold", NULL, hold, false},
    {"fail", NULL, fail_with_errno, false},
    {"approve", NULL, echo, true},
    {0},
};
static const struct rpc_method notifications[] = {{"note", NULL, hold, false}, {0}};
static const struct rpc_protocol plain = {.methods = methods,
                                          .hint = "hint",
                                          .values_max = 8,
                                          .send = record,
                                          .admit = refuse_approvals,
                                          .idle = count_idle};
static const struct rpc_protocol mcp = {.methods = methods,
                                        .hint = "hint",
                                        .send = record,
                                        .notifications = notifications,
                                        .responded = count_response,
                                        .version_optional = true,
                                        .strict_ids = true};

/* What was sent since the last check has EXPECTED in it; or is empty, if that is NULL. */
static void check_sent(struct fixture *fixture, const char *expected)
{
    if (expected ? !strstr(buffer_text(&fixture->sent), quoted(expected)) : fixture->sent.length > 0)
        fail_msg("sent %s, expected %s", buffer_text(&fixture->sent), expected ? expected : "nothing");
    buffer_free(&fixture->sent);
}

static bool exchange(struct fixture *fixture, const char *line, const char *expected)
{
    bool accepted = rpc_receive(&fixture->connection, quoted(line), strlen(line));
    check_sent(fixture, expected);
    return accepted;
}

#define CALL(rest) "{'jsonrpc':'2.0','id':1,'method':" rest "}"

TEST(each_fault_gets_its_code_under_the_id_that_could_be_read)
{
    static const char *const cases[][2] = {
        {"{", "'id':null,'error':{'code':-32700"},
        {"{'id':1,'id':2}", "'id':null,'error':{'code':-32700"},
        {"[" CALL("'raw'") "]", "'id':null,'error':{'code':-32600"},
        {"{'id':1,'method':'raw'}", "'id':1,'error':{'code':-32600"},
        {"{'jsonrpc':'2.0','id':1,'result':0}", "'id':1,'error':{'code':-32600"},
        {"{'jsonrpc':'2.0','id':{},'method':'raw'}", "'id':null,'error':{'code':-32600"},
        {CALL("'raw\\u0000x'"), "-32600"},
        {CALL("'raw','params':[1,2,3,4,5,6,7]"), "more than 8 values"},
        {CALL("'nope'"), "-32601,'message':'there is no method"},
        {CALL("'closed'"), "-32602,'message':'closed needs"},
        {CALL("'closed','params':['a']"), "must be an object"},
        {CALL("'closed','params':{'path':'a\\u0000'}"), "path: expected"},
        {CALL("'closed','params':{'path':'a','count':-1}"), "count: expected"},
        {CALL("'closed','params':{'path':'a','cuont':1}"), "did you mean"},
        {CALL("'open','params':{'argv':[]}"), "argv: expected"},
        {CALL("'fail'"), "-32603"},
        {CALL("'approve'"), "{'code':-32004,'message':'no','data':true}"},
        {"{'jsonrpc':'2.0','method':'nope'}", NULL},
    };
    struct fixture fixture = {.connection = {.protocol = &plain, .owner = &fixture}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_false(exchange(&fixture, cases[i][0], cases[i][1]));
    assert_false(rpc_receive(&fixture.connection, NULL, 0));
    check_sent(&fixture, "-32600,'message':'the line is longer than 16 MiB");
}

TEST(a_handler_gets_the_params_that_its_row_allows)
{
    static const char *const cases[][2] = {
        {CALL("'closed','params':{'count':2,'path':',,,,,,,,'}"), "'result':{'path':',,,,,,,,','count':2}"},
        {CALL("'closed','params':{'path':'a','count':null}"), "'result':{'path':'a'}"},
        {CALL("'open','params':{'b':1,'c':null,'a':2}"), "'result':{'b':1,'a':2}"},
        {CALL("'open','params':[]"), "'result':{}"},
        {CALL("'raw','params':[null]"), "'result':[null]"},
        {"{'jsonrpc':'2.0','id':null,'method':'raw'}", "'id':null,'result'"},
        {"{'jsonrpc':'2.0','method':'raw'}", NULL},
    };
    struct fixture fixture = {.connection = {.protocol = &plain, .owner = &fixture}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_true(exchange(&fixture, cases[i][0], cases[i][1]));
}

TEST(a_held_request_is_answered_later_and_keeps_no_params)
{
    struct fixture fixture = {.connection = {.protocol = &plain, .owner = &fixture}};
    exchange(&fixture, CALL("'hold','params':{}"), NULL);
    assert_null(fixture.held.params);
    assert_int_equal(fixture.connection.held, 1);
    rpc_send_event(&fixture.held, json_object());
    check_sent(&fixture, "{'jsonrpc':'2.0','method':'event','params':{'request':1}}");
    rpc_answer(&fixture.held, json_true());
    check_sent(&fixture, "{'jsonrpc':'2.0','id':1,'result':true}");
    assert_int_equal(fixture.idle, 0);
    rpc_release(&fixture.held);
    assert_int_equal(fixture.idle, 1);
}

TEST(the_options_for_mcp_change_the_envelope)
{
    struct fixture fixture = {.connection = {.protocol = &mcp, .owner = &fixture, .omits_null_id = true}};
    assert_true(exchange(&fixture, "{'id':1,'method':'raw'}", "'id':1,'result'"));
    exchange(&fixture, "{'id':null,'method':'raw'}", "{'jsonrpc':'2.0','error':{'code':-32600");
    exchange(&fixture, "{'id':1.5,'method':'raw'}", "{'jsonrpc':'2.0','error':{'code':-32600");
    exchange(&fixture, "{'id':'token','result':{}}", NULL);
    assert_int_equal(fixture.responses, 1);
    exchange(&fixture, "{'id':1,'method':'note'}", "-32601");
    exchange(&fixture, "{'method':'hold'}", NULL);
    assert_int_equal(fixture.connection.held, 0);
    exchange(&fixture, "{'method':'note'}", NULL);
    assert_int_equal(fixture.connection.held, 1);
}

TEST(a_batch_is_sent_whole_when_its_last_request_is_released)
{
    struct fixture fixture = {.connection = {.protocol = &mcp, .owner = &fixture, .batch_max = 2}};
    exchange(&fixture, "[{'id':1,'method':'hold'},{'id':2,'method':'raw'}]", NULL);
    rpc_answer(&fixture.held, json_true());
    check_sent(&fixture, NULL);
    rpc_release(&fixture.held);
    check_sent(&fixture, "[{'jsonrpc':'2.0','id':2,'result':null},{'jsonrpc':'2.0','id':1,'result':true}]");
    exchange(&fixture, "[{'method':'raw'}]", NULL);
    exchange(&fixture, "[0]", "[{'jsonrpc':'2.0','id':null,'error':{'code':-32600");
    assert_false(exchange(&fixture, "[]", "-32600"));
    assert_false(exchange(&fixture, "[0,0,0]", "over 2 messages"));
}

static void write_quoted(int fd, const char *text)
{
    assert_int_equal(fd_write_all(fd, quoted(text), strlen(text)), 0);
}

TEST(a_client_tells_events_from_replies_and_drops_one_that_is_cut_off)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    AUTO_FD int client = ends[0], server = ends[1];
    write_quoted(server,
                 "{'method':'event','params':{}}\n{'id':2,'error':{'code':-32001,'message':'busy'}}\nx\n{}");
    fd_close(&server);
    struct rpc_inbox inbox = {0};
    assert_true(rpc_inbox_read(&inbox, client));
    assert_false(rpc_inbox_read(&inbox, client));
    assert_int_equal(errno, 0);
    AUTO_JSON json_t *event = rpc_inbox_take(&inbox);
    AUTO_JSON json_t *refusal = rpc_inbox_take(&inbox);
    assert_non_null(rpc_unpack_reply(event).event);
    struct rpc_reply reply = rpc_unpack_reply(refusal);
    assert_true(!reply.event && !reply.result && reply.id == 2 && reply.code == RPC_BUSY);
    assert_string_equal(reply.reason, "busy");
    assert_ptr_equal(rpc_inbox_take(&inbox), json_null());
    assert_null(rpc_inbox_take(&inbox));
    rpc_inbox_clear(&inbox);
}

static bool give_up(void *owner, int fd)
{
    (void)owner, (void)fd;
    return false;
}

TEST(a_single_call_returns_its_reply_or_nothing)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    AUTO_FD int client = ends[0], server = ends[1];
    AUTO_JSON json_t *params = json_object();
    write_quoted(server, "{'id':1,'result':true}\n");
    AUTO_JSON json_t *reply = rpc_call(client, "stats", params, NULL, NULL);
    assert_ptr_equal(rpc_unpack_reply(reply).result, json_true());
    char sent[128] = "";
    assert_true(read(server, sent, sizeof sent - 1) > 0);
    assert_string_equal(sent, quoted("{'jsonrpc':'2.0','id':1,'method':'stats','params':{}}\n"));
    assert_null(rpc_call(client, "stats", params, give_up, NULL));
    fd_close(&server);
    assert_null(rpc_call(client, "stats", params, NULL, NULL));
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_the_same_however_the_stream_is_cut),
        cmocka_unit_test(one_step_takes_one_line_and_the_end_of_a_skipped_one_is_not_delivered),
        cmocka_unit_test(each_fault_gets_its_code_under_the_id_that_could_be_read),
        cmocka_unit_test(a_handler_gets_the_params_that_its_row_allows),
        cmocka_unit_test(a_held_request_is_answered_later_and_keeps_no_params),
        cmocka_unit_test(the_options_for_mcp_change_the_envelope),
        cmocka_unit_test(a_batch_is_sent_whole_when_its_last_request_is_released),
        cmocka_unit_test(a_client_tells_events_from_replies_and_drops_one_that_is_cut_off),
        cmocka_unit_test(a_single_call_returns_its_reply_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
