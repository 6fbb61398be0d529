/* The head of an HTTP/1 message: its headers, and how the gateway writes it and its body. */
#include "sandbox/gateway/http/message.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALL_PART = 4096
};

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
    /* clang-format off */
    static const char *const lines[] = {
        "100 Continue", "101 Switching Protocols", "102 Processing", "200 OK", "201 Created", "202 Accepted",
        "203 Non-Authoritative Information", "204 No Content", "205 Reset Content", "206 Partial Content",
        "207 Multi-Status", "208 Already Reported", "226 IM Used", "300 Multiple Choices",
        "301 Moved Permanently", "302 Found", "303 See Other", "304 Not Modified", "305 Use Proxy",
        "307 Temporary Redirect", "308 Permanent Redirect", "400 Bad Request", "401 Unauthorized",
        "402 Payment Required", "403 Forbidden", "404 Not Found", "405 Method Not Allowed",
        "406 Not Acceptable", "407 Proxy Authentication Required", "408 Request Timeout", "409 Conflict",
        "410 Gone", "411 Length Required", "412 Precondition Failed", "413 Payload Too Large",
        "414 URI Too Long", "415 Unsupported Media Type", "416 Range Not Satisfiable",
        "417 Expectation Failed", "421 Misdirected Request", "422 Unprocessable Entity", "423 Locked",
        "424 Failed Dependency", "426 Upgrade Required", "428 Precondition Required", "429 Too Many Requests",
        "431 Request Header Fields Too Large", "451 Unavailable For Legal Reasons",
        "500 Internal Server Error", "501 Not Implemented", "502 Bad Gateway", "503 Service Unavailable",
        "504 Gateway Timeout", "505 HTTP Version Not Supported", "506 Variant Also Negotiates",
        "507 Insufficient Storage", "508 Loop Detected", "510 Not Extended",
        "511 Network Authentication Required",
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT(lines); i++)
        if (strtoul(lines[i], NULL, 10) == status)
            return lines[i] + strlen("200 ");
    return "";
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
