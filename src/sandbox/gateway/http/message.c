/* HTTP/1 messages, read strictly and written anew. The only file that knows http-parser. */
#include "sandbox/gateway/http/message.h"

#include <http_parser.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/policy/http.h"

enum {
    SMALL_PART = 4096,
    HEADER_LIMIT = 256 /* http-parser bounds their bytes, at 80 KiB */
};

static const char no_end[] = "no end";

struct reader {
    http_parser parser;
    const char *answers;
    struct arena arena;
    struct head head;
    struct buffer start, name, value; /* the target or the reason, and the header being read */
    bool in_value, past_head;
    char previous; /* the head's latest byte */
    enum piece piece;
    struct evbuffer *body;
    const char *fault;
};

/* http-parser can let a NUL through, and what follows it would go unchecked and be lost. */
static void add_text(struct reader *reader, struct buffer *text, const char *bytes, size_t length)
{
    if (memchr(bytes, '\0', length))
        reader->fault = "a NUL in its head";
    buffer_add(text, bytes, length);
}

static int on_start(http_parser *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    add_text(reader, &reader->start, bytes, length);
    return 0;
}

static void finish_header(struct reader *reader)
{
    if (!reader->in_value)
        return;
    size_t length = reader->value.length;
    while (length && strchr(" \t", reader->value.data[length - 1]))
        length--;
    struct variable header = {arena_copy(&reader->arena, buffer_text(&reader->name)),
                              arena_copy_n(&reader->arena, buffer_text(&reader->value), length)};
    if (!http_is_token(header.name) || !http_is_header_value(header.value))
        reader->fault = "a malformed header";
    else if (reader->head.headers.count == HEADER_LIMIT)
        reader->fault = "too many headers";
    else
        LIST_ADD(&reader->arena, &reader->head.headers, header);
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    reader->in_value = false;
}

/* Trailers are dropped: the rules have been applied by the time that they come. */
static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    finish_header(reader);
    buffer_add(&reader->name, bytes, reader->past_head ? 0 : length);
    return 0;
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    reader->in_value = !reader->past_head;
    add_text(reader, &reader->value, bytes, reader->past_head ? 0 : length);
    return 0;
}

/* http-parser frames the body by its own reading of the names, which must be ours too. */
static bool parser_reads_otherwise(const struct head *head, const http_parser *parser)
{
    static const char coding[] = "Transfer-Encoding"; /* it takes any name that begins so for that one */
    for (size_t i = 0; i < head->headers.count; i++) {
        const char *name = head->headers.items[i].name;
        if (strncasecmp(name, coding, strlen(coding)) == 0 && name[strlen(coding)])
            return true;
    }
    return !(parser->flags & F_CONTENTLENGTH) != !head_get(head, "Content-Length");
}

/* Distributions build http-parser lenient, so strictness is seen to here. */
static const char *head_fault(const struct head *head, const http_parser *parser)
{
    const char *coding = head_get(head, "Transfer-Encoding"), *length = head_get(head, "Content-Length");
    if (parser->http_major != 1 || parser->http_minor > 1)
        return "a version other than HTTP/1.0 or 1.1";
    if (head_count(head, "Transfer-Encoding") + head_count(head, "Content-Length") > 1)
        return "more than one Content-Length or Transfer-Encoding";
    if (head->chunked != (coding != NULL) || (coding && (head->old || strcasecmp(coding, "chunked") != 0)))
        return "a Transfer-Encoding other than HTTP/1.1's chunked";
    if (length && (!*length || length[strspn(length, "0123456789")]))
        return "a malformed Content-Length";
    if (parser_reads_otherwise(head, parser))
        return "a header that could be taken for Content-Length or Transfer-Encoding";
    for (const char *at = head->target; at && *at; at++)
        if ((unsigned char)*at <= ' ' || *at == '\177')
            return "a control character in its target";
    if (head->reason && (!http_is_header_value(head->reason) || head->status < 100))
        return "a malformed status line";
    return NULL;
}

static int on_head(http_parser *parser)
{
    struct reader *reader = parser->data;
    struct head *head = &reader->head;
    finish_header(reader);
    *(reader->answers ? &head->reason : &head->target) = buffer_text(&reader->start);
    head->method = reader->answers ? NULL : http_method_str(parser->method);
    head->status = parser->status_code;
    head->old = parser->http_minor == 0;
    head->chunked = parser->flags & F_CHUNKED;
    bool bodiless = reader->answers && !head_has_body(head, reader->answers);
    parser->flags |= bodiless ? F_SKIPBODY : 0;
    head->last = head->old || !http_should_keep_alive(parser);
    reader->fault = reader->fault ? reader->fault : head_fault(head, parser);
    reader->past_head = true;
    reader->piece = PIECE_HEAD;
    http_parser_pause(parser, 1);
    return bodiless;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    reader->piece = PIECE_BODY;
    return evbuffer_add(reader->body, bytes, length);
}

static int on_end(http_parser *parser)
{
    ((struct reader *)parser->data)->piece = PIECE_END;
    http_parser_pause(parser, 1);
    return 0;
}

static const http_parser_settings callbacks = {.on_url = on_start,
                                               .on_status = on_start,
                                               .on_header_field = on_name,
                                               .on_header_value = on_value,
                                               .on_headers_complete = on_head,
                                               .on_body = on_body,
                                               .on_message_complete = on_end};

struct reader *reader_create(void)
{
    struct reader *reader = memory_alloc(sizeof *reader);
    reader_start(reader, NULL);
    return reader;
}

void reader_start(struct reader *reader, const char *answers)
{
    arena_free(&reader->arena);
    buffer_free(&reader->start);
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    *reader = (struct reader){.answers = answers};
    http_parser_init(&reader->parser, answers ? HTTP_RESPONSE : HTTP_REQUEST);
    reader->parser.data = reader;
}

static void check_line_ends(struct reader *reader, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; reader->previous = bytes[i++]) {
        bool folded = reader->previous == '\n' && (bytes[i] == ' ' || bytes[i] == '\t');
        if (folded || !bytes[i] || (bytes[i] == '\n') != (reader->previous == '\r'))
            reader->fault = "a folded line, a NUL, or a line that does not end in CR LF";
    }
}

enum piece reader_next(struct reader *reader, struct evbuffer *in, bool ended, struct evbuffer *body)
{
    reader->piece = PIECE_NONE;
    reader->body = body;
    while (reader->piece == PIECE_NONE && !reader->fault) {
        size_t length = evbuffer_get_contiguous_space(in);
        if (length == 0 && !ended)
            return PIECE_NONE;
        const char *bytes = length ? (const char *)evbuffer_pullup(in, (ssize_t)length) : "";
        bool in_request_head = !reader->answers && !reader->past_head;
        http_parser_pause(&reader->parser, 0);
        size_t used = http_parser_execute(&reader->parser, &callbacks, bytes, length);
        enum http_errno code = HTTP_PARSER_ERRNO(&reader->parser);
        if (length == 0 && reader->piece != PIECE_END)
            reader->fault = no_end;
        else if (code != HPE_OK && code != HPE_PAUSED)
            reader->fault = http_errno_description(code);
        else if (in_request_head)
            check_line_ends(reader, bytes, used);
        evbuffer_drain(in, used);
    }
    return reader->fault ? PIECE_BAD : reader->piece;
}

const struct head *reader_head(const struct reader *reader)
{
    return &reader->head;
}

const char *reader_fault(const struct reader *reader)
{
    return reader->fault;
}

bool reader_found_malformed(const struct reader *reader)
{
    return reader->fault && reader->fault != no_end;
}

void reader_free(struct reader *reader)
{
    reader_start(reader, NULL);
    free(reader);
}

const char *head_get(const struct head *head, const char *name)
{
    for (size_t i = 0; i < head->headers.count; i++)
        if (strcasecmp(head->headers.items[i].name, name) == 0)
            return head->headers.items[i].value;
    return NULL;
}

size_t head_count(const struct head *head, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < head->headers.count; i++)
        count += strcasecmp(head->headers.items[i].name, name) == 0;
    return count;
}

void head_remove(struct head *head, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < head->headers.count; i++)
        if (strcasecmp(head->headers.items[i].name, name) != 0)
            head->headers.items[kept++] = head->headers.items[i];
    head->headers.count = kept;
}

void head_set(struct head *head, struct arena *arena, const char *name, const char *value)
{
    head_remove(head, name);
    LIST_ADD(arena, &head->headers, (struct variable){name, value});
}

struct head head_for_next_hop(struct arena *arena, const struct head *head)
{
    static const char *const of_one_hop[] = {
        "Connection", "Keep-Alive", "Proxy-Connection", "TE",
        "Trailer",    "Upgrade",    "HTTP2-Settings",   "Transfer-Encoding"};
    struct head copy = *head;
    copy.headers = (struct variable_list){0};
    for (size_t i = 0; i < head->headers.count; i++)
        LIST_ADD(arena, &copy.headers, head->headers.items[i]);
    for (size_t i = 0; i < COUNT(of_one_hop); i++)
        head_remove(&copy, of_one_hop[i]);
    return copy;
}

bool head_has_body(const struct head *response, const char *method)
{
    unsigned status = response->status;
    return status >= 200 && status != 204 && status != 304 && strcmp(method, "HEAD") != 0;
}

const char *head_usual_reason(unsigned status)
{
    const char *reason = http_status_str(status);
    return reason[0] == '<' ? "" : reason;
}

void head_write(struct evbuffer *out, const struct head *head)
{
    if (head->method)
        evbuffer_add_printf(out, "%s %s HTTP/1.1\r\n", head->method, head->target);
    else
        evbuffer_add_printf(out, "HTTP/1.1 %u %s\r\n", head->status, head->reason);
    for (size_t i = 0; i < head->headers.count; i++)
        evbuffer_add_printf(out, "%s: %s\r\n", head->headers.items[i].name, head->headers.items[i].value);
    evbuffer_add_printf(out, "%s%s\r\n", head->chunked ? "Transfer-Encoding: chunked\r\n" : "",
                        head->last ? "Connection: close\r\n" : "");
}

void body_write(struct evbuffer *out, struct evbuffer *body, bool chunked, bool end)
{
    size_t length = evbuffer_get_length(body);
    if (chunked && length)
        evbuffer_add_printf(out, "%zx\r\n", length);
    /* Moved, each would bring its whole block along, and a sender of single bytes could fill the memory. */
    if (length && length < SMALL_PART) {
        evbuffer_add(out, evbuffer_pullup(body, -1), length);
        evbuffer_drain(body, length);
    }
    evbuffer_add_buffer(out, body);
    if (chunked && length)
        evbuffer_add_printf(out, "\r\n");
    if (chunked && end)
        evbuffer_add_printf(out, "0\r\n\r\n");
}
