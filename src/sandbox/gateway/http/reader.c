/*
 * Reads HTTP/1 messages strictly. The only file that uses llhttp.
 *
 * What llhttp tolerates depends on its version, and 8.1.0 takes CR and any byte for a line end
 * (CVE-2023-30589, CVE-2025-23167) and joins folded lines (CVE-2024-27982). So every byte outside a body
 * passes read_line_byte first, and llhttp sees only unfolded lines that end in CR LF. It is never made
 * lenient.
 */
#include "sandbox/gateway/http/message.h"

#include <fnmatch.h>
#include <llhttp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/buffer.h"
#include "lib/policy/http.h"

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

struct reader {
    llhttp_t parser;
    const char *answers;
    struct arena arena;
    struct head head;
    struct buffer start_line, name, value;
    enum line_kind line;
    size_t column, line_bytes; /* in the current line; since the last body byte */
    char previous;
    bool in_extension, complete;
    uint64_t data_left; /* of the body or the chunk */
    enum piece piece;
    struct evbuffer *body;
    const char *fault;
};

static int on_name(llhttp_t *parser, const char *bytes, size_t length)
{
    buffer_add(&((struct reader *)parser->data)->name, bytes, length);
    return 0;
}

static int on_value(llhttp_t *parser, const char *bytes, size_t length)
{
    buffer_add(&((struct reader *)parser->data)->value, bytes, length);
    return 0;
}

/* Trailers are dropped: they come after the rules have been applied. */
static int on_header(llhttp_t *parser)
{
    struct reader *reader = parser->data;
    const char *name = buffer_text(&reader->name), *value = buffer_text(&reader->value);
    size_t length = reader->value.length;
    while (length && strchr(" \t", value[length - 1]))
        length--;
    if (!http_is_token(name + (reader->line == LINE_TRAILER)) || !http_is_header_value(value))
        reader->fault = "a malformed header";
    else if (reader->line == LINE_HEADER && reader->head.headers.count == HEADER_LIMIT)
        reader->fault = "too many headers";
    else if (reader->line == LINE_HEADER)
        LIST_ADD(
            &reader->arena, &reader->head.headers,
            (struct variable){arena_copy(&reader->arena, name), arena_copy_n(&reader->arena, value, length)});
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
static const char *head_fault(const struct head *head, const llhttp_t *parser)
{
    const char *coding = head_get(head, "Transfer-Encoding"), *length = head_get(head, "Content-Length");
    if (head_count(head, "Transfer-Encoding") + head_count(head, "Content-Length") > 1)
        return "more than one Content-Length or Transfer-Encoding";
    if (head->chunked != (coding != NULL) || (coding && (head->old || strcasecmp(coding, "chunked") != 0)))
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

/* llhttp has checked the line's syntax, but also accepts RTSP, ICE, and HTTP/0.9 and 2.0. */
static void split_start_line(struct reader *reader)
{
    const char *line = buffer_text(&reader->start_line), *second = strchrnul(line, ' ');
    second += strspn(second, " ");
    size_t length = strcspn(second, " ");
    if (fnmatch(reader->answers ? "HTTP/1.[01] *" : "* [! ]* HTTP/1.[01]", line, 0) != 0)
        reader->fault = "a version other than HTTP/1.0 or 1.1";
    if (reader->answers) {
        reader->head.reason = second + length + (second[length] == ' ');
        return;
    }
    /* Each version of llhttp appends methods. These are the ones that all versions know. */
    if (reader->parser.method > HTTP_SOURCE)
        reader->fault = "an unknown method";
    reader->head.method = llhttp_method_name(reader->parser.method);
    reader->head.target = arena_copy_n(&reader->arena, second, length);
}

static int on_head(llhttp_t *parser)
{
    struct reader *reader = parser->data;
    struct head *head = &reader->head;
    split_start_line(reader);
    head->status = parser->status_code;
    head->old = parser->http_minor == 0;
    head->chunked = parser->flags & F_CHUNKED;
    bool bodiless = reader->answers && !head_has_body(head, reader->answers);
    parser->flags |= bodiless ? F_SKIPBODY : 0;
    head->last = head->old || !llhttp_should_keep_alive(parser);
    if (!reader->fault)
        reader->fault = head_fault(head, parser);
    if (!head->chunked)
        reader->data_left = parser->flags & F_CONTENT_LENGTH ? parser->content_length : UINT64_MAX;
    reader->line = LINE_CHUNK_SIZE;
    reader->line_bytes = 0;
    reader->piece = PIECE_HEAD;
    return bodiless;
}

static int on_chunk(llhttp_t *parser)
{
    struct reader *reader = parser->data;
    reader->data_left = parser->content_length;
    reader->line = reader->data_left ? LINE_CHUNK_END : LINE_TRAILER;
    reader->line_bytes = 0;
    return 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct reader *reader = parser->data;
    if (length)
        reader->piece = PIECE_BODY;
    return evbuffer_add(reader->body, bytes, length);
}

static int on_end(llhttp_t *parser)
{
    ((struct reader *)parser->data)->complete = true;
    return 0;
}

static const llhttp_settings_t callbacks = {.on_header_field = on_name,
                                            .on_header_value = on_value,
                                            .on_header_value_complete = on_header,
                                            .on_headers_complete = on_head,
                                            .on_chunk_header = on_chunk,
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
    buffer_free(&reader->start_line);
    buffer_free(&reader->name);
    buffer_free(&reader->value);
    *reader = (struct reader){.answers = answers};
    llhttp_init(&reader->parser, answers ? HTTP_RESPONSE : HTTP_REQUEST, &callbacks);
    reader->parser.data = reader;
}

static void parse(struct reader *reader, const char *bytes, size_t length)
{
    llhttp_errno_t code = llhttp_execute(&reader->parser, bytes, length);
    if (code != HPE_OK && code != HPE_PAUSED_UPGRADE && !reader->fault)
        reader->fault = llhttp_get_error_reason(&reader->parser);
}

static void end_line(struct reader *reader)
{
    if (reader->line == LINE_START && reader->column)
        reader->line = LINE_HEADER;
    else if (reader->line == LINE_CHUNK_END)
        reader->line = LINE_CHUNK_SIZE;
    reader->column = 0;
    reader->in_extension = false;
    parse(reader, "\r\n", 2);
}

static void add_to_line(struct reader *reader, char byte)
{
    /* Chunk extensions are dropped unread, as is the padding that some servers put after a chunk's size. */
    reader->in_extension |= reader->line == LINE_CHUNK_SIZE && (byte == ';' || byte == ' ');
    bool pads_status = reader->line == LINE_START && reader->answers && reader->column == strlen("HTTP/1.1 ");
    if (reader->in_extension || (pads_status && byte == ' '))
        return;
    /* The prefix keeps llhttp from taking a trailer for Content-Length or Transfer-Encoding. */
    if (reader->column++ == 0 && reader->line == LINE_TRAILER)
        parse(reader, "X", 1);
    if (reader->line == LINE_START) {
        buffer_add(&reader->start_line, &byte, 1);
        /* Clients leave UTF-8 in a target unescaped, which llhttp refuses. A caret is valid just where that
         * is. */
        if (byte & 0x80)
            byte = '^';
    }
    parse(reader, &byte, 1);
}

/* Servers get away with a bare LF or a folded line, in headers and trailers. A request's head does not. */
static void read_line_byte(struct reader *reader, char byte)
{
    bool is_field = reader->line == LINE_HEADER || reader->line == LINE_TRAILER;
    bool is_lenient =
        reader->line == LINE_TRAILER || (reader->answers && (is_field || reader->line == LINE_START));
    bool is_folded = is_field && reader->previous == '\n' && (byte == ' ' || byte == '\t');
    bool is_bare_lf = byte == '\n' && reader->previous != '\r';
    bool follows_bare_cr = byte != '\n' && reader->previous == '\r';
    if (++reader->line_bytes >= HEAD_BYTES_LIMIT)
        reader->fault = "too many header bytes";
    else if (!byte || follows_bare_cr || (!is_lenient && (is_folded || is_bare_lf)))
        reader->fault = "a folded line, a NUL, or a line that does not end in CR LF";
    else if (reader->line == LINE_CHUNK_END && byte != '\r' && byte != '\n')
        reader->fault = "a chunk that is longer than its size";
    /* A field's line ends only when the next byte shows that it is not folded. */
    if (!reader->fault && reader->previous == '\n' && reader->column && !is_folded)
        end_line(reader);
    reader->previous = byte;
    if (reader->fault || byte == '\r')
        return;
    if (byte != '\n')
        add_to_line(reader, byte);
    else if (!is_field || !reader->column)
        end_line(reader);
}

/* Returns how many it used. It stops after the head, and at the message's end. */
static size_t read_bytes(struct reader *reader, const char *bytes, size_t length)
{
    size_t used = 0;
    while (used < length && reader->piece != PIECE_HEAD && !reader->complete && !reader->fault) {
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

enum piece reader_next(struct reader *reader, struct evbuffer *in, bool ended, struct evbuffer *body)
{
    reader->piece = PIECE_NONE;
    reader->body = body;
    while (reader->piece == PIECE_NONE && !reader->complete && !reader->fault) {
        size_t length = evbuffer_get_contiguous_space(in);
        if (length)
            evbuffer_drain(in,
                           read_bytes(reader, (const char *)evbuffer_pullup(in, (ssize_t)length), length));
        else if (!ended)
            return PIECE_NONE;
        else if (llhttp_finish(&reader->parser) != HPE_OK || !reader->complete)
            reader->fault = no_end;
    }
    if (reader->fault)
        return PIECE_BAD;
    return reader->complete && reader->piece != PIECE_HEAD ? PIECE_END : reader->piece;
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
