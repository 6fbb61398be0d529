/*
 * Reads HTTP/1 messages strictly. The only file that uses llhttp.
 *
 * What llhttp tolerates depends on its version, and 8.1.0 takes CR and any byte for a line end
 * (CVE-2023-30589, CVE-2025-23167) and joins folded lines (CVE-2024-27982). So every byte outside a body
 * passes read_line_byte first, and llhttp sees only unfolded lines that end in CR LF. It is never made
 * lenient.
 */
#include "sandbox/gateway/http/message.h"

#include <ctype.h>
#include <fnmatch.h>
#include <llhttp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/buffer.h"
#include "lib/policy/http.h"
#include "sandbox/gateway/span.h"

enum {
    HEADER_LIMIT = 256,
    HEAD_BYTES_LIMIT = 80 << 10 /* also of a chunk's size line, and of the trailers */
};

enum line_kind {
    LINE_START,
    LINE_HEADER,
    LINE_CHUNK_SIZE,
    LINE_CHUNK_END, /* the empty line after a chunk's data */
    LINE_TRAILER
};

static const char no_end[] = "no end";

struct http_reader {
    llhttp_t parser;
    const char *request_method;
    struct arena arena;
    struct head head;
    struct buffer start_line, name, value;
    enum line_kind line;
    size_t column, line_bytes; /* in the current line; since the last body byte */
    char previous;
    bool in_extension, complete;
    uint64_t data_left; /* of the body or the chunk */
    enum read_result result;
    struct evbuffer *body;
    const char *error;
};

static int on_name(llhttp_t *parser, const char *bytes, size_t length)
{
    buffer_add(&((struct http_reader *)parser->data)->name, bytes, length);
    return 0;
}

static int on_value(llhttp_t *parser, const char *bytes, size_t length)
{
    buffer_add(&((struct http_reader *)parser->data)->value, bytes, length);
    return 0;
}

/* Trailers are dropped: they come after the rules have been applied. */
static int on_header(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    const char *name = buffer_text(&reader->name), *value = buffer_text(&reader->value);
    struct span trimmed = span_trim((struct span){value, reader->value.length}, " \t");
    if (!http_is_token(name + (reader->line == LINE_TRAILER)) || !http_is_header_value(value))
        reader->error = "a malformed header";
    else if (reader->line == LINE_HEADER && reader->head.headers.count == HEADER_LIMIT)
        reader->error = "too many headers";
    else if (reader->line == LINE_HEADER)
        LIST_ADD(&reader->arena, &reader->head.headers,
                 (struct variable){arena_copy(&reader->arena, name),
                                   arena_copy_n(&reader->arena, trimmed.at, trimmed.length)});
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    return 0;
}

/* Some parsers take any name that starts with Transfer-Encoding for that header. */
static bool has_framing_lookalike(const struct head *head)
{
    for (size_t i = 0; i < head->headers.count; i++)
        if (fnmatch("Transfer-Encoding?*", head->headers.items[i].name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* llhttp frames the body by its own reading of the headers, which must agree with ours. */
static const char *head_error(const struct head *head, const llhttp_t *parser)
{
    const char *coding = head_get(head, "Transfer-Encoding"), *length = head_get(head, "Content-Length");
    if (head_count(head, "Transfer-Encoding") + head_count(head, "Content-Length") > 1)
        return "more than one Content-Length or Transfer-Encoding";
    if (head->chunked != (coding != NULL) ||
        (coding && (head->is_http10 || strcasecmp(coding, "chunked") != 0)))
        return "a Transfer-Encoding other than HTTP/1.1's chunked";
    if (length && (!*length || length[strspn(length, "0123456789")]))
        return "a malformed Content-Length";
    if (has_framing_lookalike(head) || !(parser->flags & F_CONTENT_LENGTH) != !length)
        return "a header that could be taken for Content-Length or Transfer-Encoding";
    for (const char *at = head->target; at && *at; at++)
        if ((unsigned char)*at <= ' ' || *at == '\177')
            return "a control character in its target";
    if (head->reason && (!http_is_header_value(head->reason) || head->status < 100))
        return "a malformed status line";
    return NULL;
}

/* llhttp checks the line's syntax, but also accepts RTSP, ICE, and HTTP/0.9 and 2.0. */
static void split_start_line(struct http_reader *reader)
{
    const char *line = buffer_text(&reader->start_line), *second = strchrnul(line, ' ');
    second += strspn(second, " ");
    size_t length = strcspn(second, " ");
    if (fnmatch(reader->request_method ? "HTTP/1.[01] *" : "* [! ]* HTTP/1.[01]", line, 0) != 0)
        reader->error = "a version other than HTTP/1.0 or 1.1";
    if (reader->request_method) {
        reader->head.reason = second + length + (second[length] == ' ');
        return;
    }
    /* Each version of llhttp appends methods. These are the ones that all versions know. */
    if (reader->parser.method > HTTP_SOURCE)
        reader->error = "an unknown method";
    reader->head.method = llhttp_method_name(reader->parser.method);
    reader->head.target = arena_copy_n(&reader->arena, second, length);
}

static int on_head(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    struct head *head = &reader->head;
    head->status = parser->status_code;
    head->is_http10 = parser->http_minor == 0;
    head->chunked = parser->flags & F_CHUNKED;
    bool bodiless = reader->request_method && !head_has_body(head, reader->request_method);
    parser->flags |= bodiless ? F_SKIPBODY : 0;
    head->last = head->is_http10 || !llhttp_should_keep_alive(parser);
    if (!reader->error)
        reader->error = head_error(head, parser);
    if (!head->chunked)
        reader->data_left = parser->flags & F_CONTENT_LENGTH ? parser->content_length : UINT64_MAX;
    reader->line = LINE_CHUNK_SIZE;
    reader->line_bytes = 0;
    reader->result = READ_HEAD;
    return bodiless;
}

static int on_chunk(llhttp_t *parser)
{
    struct http_reader *reader = parser->data;
    reader->data_left = parser->content_length;
    reader->line = reader->data_left ? LINE_CHUNK_END : LINE_TRAILER;
    reader->line_bytes = 0;
    return 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_reader *reader = parser->data;
    if (length)
        reader->result = READ_BODY;
    return evbuffer_add(reader->body, bytes, length);
}

static int on_end(llhttp_t *parser)
{
    ((struct http_reader *)parser->data)->complete = true;
    return 0;
}

static const llhttp_settings_t callbacks = {.on_header_field = on_name,
                                            .on_header_value = on_value,
                                            .on_header_value_complete = on_header,
                                            .on_headers_complete = on_head,
                                            .on_chunk_header = on_chunk,
                                            .on_body = on_body,
                                            .on_message_complete = on_end};

struct http_reader *http_reader_create(void)
{
    struct http_reader *reader = memory_alloc(sizeof *reader);
    http_reader_start(reader, NULL);
    return reader;
}

void http_reader_start(struct http_reader *reader, const char *request_method)
{
    arena_free(&reader->arena);
    buffer_free(&reader->start_line);
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    *reader = (struct http_reader){.request_method = request_method};
    llhttp_init(&reader->parser, request_method ? HTTP_RESPONSE : HTTP_REQUEST, &callbacks);
    reader->parser.data = reader;
}

static void parse(struct http_reader *reader, const char *bytes, size_t length)
{
    llhttp_errno_t code = llhttp_execute(&reader->parser, bytes, length);
    if (code != HPE_OK && code != HPE_PAUSED_UPGRADE && !reader->error)
        reader->error = llhttp_get_error_reason(&reader->parser);
}

static void end_line(struct http_reader *reader)
{
    if (reader->line == LINE_START && reader->column) {
        split_start_line(reader);
        reader->line = LINE_HEADER;
    } else if (reader->line == LINE_CHUNK_END) {
        reader->line = LINE_CHUNK_SIZE;
    }
    reader->column = 0;
    reader->in_extension = false;
    parse(reader, "\r\n", 2);
}

static void add_to_line(struct http_reader *reader, char byte)
{
    /* Chunk extensions are dropped unread, as is the padding that some servers put after a chunk's size. */
    reader->in_extension |= reader->line == LINE_CHUNK_SIZE && (byte == ';' || byte == ' ');
    bool in_status_line = reader->line == LINE_START && reader->request_method;
    if (reader->in_extension || (in_status_line && reader->column == strlen("HTTP/1.1 ") && byte == ' '))
        return;
    /* A sloppy server may write Http/1.1. */
    if (in_status_line && reader->column > 0 && reader->column < strlen("HTTP"))
        byte = (char)toupper((unsigned char)byte);
    /* The prefix keeps llhttp from taking a trailer for Content-Length or Transfer-Encoding. */
    if (reader->column++ == 0 && reader->line == LINE_TRAILER)
        parse(reader, "X", 1);
    if (reader->line == LINE_START) {
        buffer_add(&reader->start_line, &byte, 1);
        /* llhttp refuses raw UTF-8 in a target, but clients send it. '^' is valid in the same places. */
        if (byte & 0x80)
            byte = '^';
    }
    parse(reader, &byte, 1);
}

/*
 * A response's head and all trailers may have a bare LF or a folded line. In a request's head only the final,
 * empty line may be a bare LF, which is what echo(1) appends.
 */
static void read_line_byte(struct http_reader *reader, char byte)
{
    bool is_field = reader->line == LINE_HEADER || reader->line == LINE_TRAILER;
    bool is_lenient =
        reader->line == LINE_TRAILER || (reader->request_method && (is_field || reader->line == LINE_START));
    bool is_folded = is_field && reader->previous == '\n' && (byte == ' ' || byte == '\t');
    bool is_bare_lf = byte == '\n' && reader->previous != '\r' && !(is_field && reader->previous == '\n');
    bool follows_bare_cr = byte != '\n' && reader->previous == '\r';
    if (++reader->line_bytes >= HEAD_BYTES_LIMIT)
        reader->error = "too many header bytes";
    else if (!byte || follows_bare_cr || (!is_lenient && (is_folded || is_bare_lf)))
        reader->error = "a folded line, a NUL, or a line that does not end in CR LF";
    else if (reader->line == LINE_CHUNK_END && byte != '\r' && byte != '\n')
        reader->error = "a chunk that is longer than its size";
    /* A field's line ends only when the next byte shows that it is not folded. */
    if (!reader->error && reader->previous == '\n' && reader->column && !is_folded)
        end_line(reader);
    reader->previous = byte;
    if (reader->error || byte == '\r')
        return;
    if (byte != '\n')
        add_to_line(reader, byte);
    else if (!is_field || !reader->column)
        end_line(reader);
}

/* Returns how many it used. It stops after the head, and at the message's end. */
static size_t read_bytes(struct http_reader *reader, const char *bytes, size_t length)
{
    size_t used = 0;
    while (used < length && reader->result != READ_HEAD && !reader->complete && !reader->error) {
        size_t count = (size_t)MIN(reader->data_left, length - used);
        reader->data_left -= count;
        if (count)
            parse(reader, bytes + used, count);
        else
            read_line_byte(reader, bytes[used++]);
        used += count;
    }
    return used;
}

enum read_result http_reader_next(struct http_reader *reader, struct evbuffer *in, bool ended,
                                  struct evbuffer *body)
{
    reader->result = READ_NONE;
    reader->body = body;
    while (reader->result == READ_NONE && !reader->complete && !reader->error) {
        size_t length = evbuffer_get_contiguous_space(in);
        if (length)
            evbuffer_drain(in,
                           read_bytes(reader, (const char *)evbuffer_pullup(in, (ssize_t)length), length));
        else if (!ended)
            return READ_NONE;
        else if (llhttp_finish(&reader->parser) != HPE_OK || !reader->complete)
            reader->error = no_end;
    }
    if (reader->error)
        return READ_ERROR;
    return reader->complete && reader->result != READ_HEAD ? READ_END : reader->result;
}

const struct head *http_reader_head(const struct http_reader *reader)
{
    return &reader->head;
}

const char *http_reader_error(const struct http_reader *reader)
{
    return reader->error;
}

bool http_reader_found_malformed(const struct http_reader *reader)
{
    return reader->error && reader->error != no_end;
}

void http_reader_free(struct http_reader *reader)
{
    http_reader_start(reader, NULL);
    free(reader);
}
