/* The jail's name server, over UDP and TCP. It answers from the policy alone: no query is passed on. */
#include "sandbox/gateway/dns.h"

#include <errno.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/gateway/events.h"
#include "sandbox/gateway/tcp.h"

enum {
    FLAG_ANSWER = 0x8000,
    OPCODE_BITS = 0x7800, /* all zero in a standard query */
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ,
    STREAM_LIMIT = 32,
    STREAM_IDLE_MS = 10000
};

struct dns_question {
    ns_rr record; /* its name is text, with \DDD or \. for odd bytes, none of which host_parse lets pass */
    size_t end;   /* in the query */
};

struct dns_reply {
    ns_rcode code;
    bool has_address;
    struct address address;
};

/* The answer repeats the question's bytes, and a pointer among them would lead elsewhere there. */
static bool is_compressed(const uint8_t *name)
{
    while (*name && !(*name & NS_CMPRSFLGS))
        name += 1 + *name;
    return *name;
}

static bool parse_question(struct dns_question *out, const uint8_t *query, size_t length)
{
    ns_msg message;
    if (length > DNS_QUERY_LIMIT || ns_initparse(query, (int)length, &message) < 0 ||
        ns_msg_count(message, ns_s_qd) != 1 || ns_parserr(&message, ns_s_qd, 0, &out->record) < 0)
        return false;
    int name_length = dn_skipname(query + NS_HFIXEDSZ, query + length);
    out->end = NS_HFIXEDSZ + (size_t)name_length + NS_QFIXEDSZ;
    return name_length > 0 && name_length <= NS_MAXCDNAME && !is_compressed(query + NS_HFIXEDSZ);
}

/* One lookup is an A and an AAAA query, in either order. */
static bool is_second_half(struct dns *dns, uint32_t call, const char *name, ns_type type)
{
    struct unpaired_query query = {.type = type, .call = call};
    snprintf(query.name, sizeof query.name, "%.*s", HOST_SIZE - 1, name);
    for (size_t i = 0; i < DNS_UNPAIRED_COUNT; i++) {
        struct unpaired_query *first = &dns->unpaired[i];
        if (first->type && first->type != type && first->call == call &&
            strcmp(first->name, query.name) == 0) {
            first->type = ns_t_invalid;
            return true;
        }
    }
    dns->unpaired[dns->next_unpaired++ % DNS_UNPAIRED_COUNT] = query;
    return false;
}

/* Libraries ask for PTR, SRV, TXT and HTTPS records on their own, and no rule would make one exist. */
static struct dns_reply refuse(struct dns *dns, struct reporter *reporter, enum refusal_cause cause,
                               const char *name, ns_type type)
{
    if ((type == ns_t_a || type == ns_t_aaaa) && !is_second_half(dns, reporter->call, name, type))
        reporter_refused(reporter, cause, name, 0, "");
    return (struct dns_reply){.code = ns_r_nxdomain};
}

/* Whether a client wants the record itself. It asks for the others to connect, and does well without. */
static bool is_wanted_record(const char *name, ns_type type)
{
    static const ns_type types[] = {ns_t_mx,  ns_t_txt, ns_t_srv,    ns_t_ns,    ns_t_soa, ns_t_cname,
                                    ns_t_caa, ns_t_ds,  ns_t_dnskey, ns_t_naptr, ns_t_any};
    /* apt's and gRPC's. */
    if (strncmp(name, "_http", strlen("_http")) == 0 || strncmp(name, "_grpc", strlen("_grpc")) == 0)
        return false;
    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i] == type)
            return true;
    return false;
}

static struct dns_reply decide(struct dns *dns, struct reporter *reporter, const ns_rr *record)
{
    char name[HOST_SIZE];
    ns_type type = ns_rr_class(*record) == ns_c_in ? ns_rr_type(*record) : ns_t_invalid;
    if (host_parse(name, record->name, strlen(record->name)))
        return refuse(dns, reporter, REFUSAL_BAD_NAME, record->name, type);
    if (host_is_local(name))
        return (struct dns_reply){.has_address = type == ns_t_a || type == ns_t_aaaa,
                                  .address = type == ns_t_a ? ADDRESS_LOOPBACK_IPV4 : ADDRESS_LOOPBACK_IPV6};
    enum network_verdict verdict = network_check_name(dns->policy, name, 0);
    if (verdict != NETWORK_ALLOWED)
        return refuse(dns, reporter, refusal_cause_of(verdict), name, type);
    if (is_wanted_record(name, type))
        reporter_no_record(reporter, name);
    /* A stand-in is IPv4, whatever the real host has. */
    struct dns_reply reply = {.has_address = type == ns_t_a};
    if (reply.has_address && !names_address(dns->names, name, &reply.address))
        return refuse(dns, reporter, REFUSAL_NAME_LIMIT, name, type);
    return reply;
}

static uint8_t *put_words(uint8_t *at, const unsigned *words, size_t count)
{
    for (size_t i = 0; i < count; i++, at += NS_INT16SZ)
        ns_put16(words[i], at);
    return at;
}

static uint8_t *put_address(uint8_t *at, struct address address)
{
    unsigned size = address_family(address) == AF_INET ? NS_INADDRSZ : NS_IN6ADDRSZ;
    const unsigned fields[] = {
        POINTER_TO_QUESTION, size == NS_INADDRSZ ? ns_t_a : ns_t_aaaa, ns_c_in, 0, NAMES_TTL_SECONDS, size};
    at = put_words(at, fields, COUNT(fields));
    return mempcpy(at, address.bytes + sizeof address.bytes - size, size);
}

static uint8_t *put_header(uint8_t *at, const uint8_t *query, unsigned flags, bool question, bool address)
{
    flags |= FLAG_ANSWER | FLAG_RECURSION_AVAILABLE |
             (ns_get16(query + NS_INT16SZ) & (OPCODE_BITS | FLAG_RECURSION_DESIRED));
    const unsigned header[] = {ns_get16(query), flags, question, address, 0, 0};
    return put_words(at, header, COUNT(header));
}

size_t dns_answer(struct dns *dns, uint32_t call, uint8_t answer[DNS_ANSWER_LIMIT], const uint8_t *query,
                  size_t length)
{
    if (length < NS_HFIXEDSZ || (ns_get16(query + NS_INT16SZ) & FLAG_ANSWER))
        return 0;
    struct dns_question question;
    bool standard = !(ns_get16(query + NS_INT16SZ) & OPCODE_BITS);
    if (!standard || !parse_question(&question, query, length)) {
        put_header(answer, query, standard ? ns_r_formerr : ns_r_notimpl, false, false);
        return NS_HFIXEDSZ;
    }
    struct dns_reply reply =
        decide(dns, &(struct reporter){.fd = dns->control, .call = call}, &question.record);
    uint8_t *at = put_header(answer, query, FLAG_AUTHORITATIVE | reply.code, true, reply.has_address);
    at = mempcpy(at, query + NS_HFIXEDSZ, question.end - NS_HFIXEDSZ);
    return (size_t)((reply.has_address ? put_address(at, reply.address) : at) - answer);
}

/* Over TCP, each message follows its length. */
struct dns_stream {
    struct event readable;
    struct dns *dns;
    uint32_t call;
    size_t length;
    uint8_t bytes[NS_INT16SZ + DNS_QUERY_LIMIT];
};

void dns_serve_datagram(struct dns *dns, int fd)
{
    uint8_t query[DNS_QUERY_LIMIT], answer[DNS_ANSWER_LIMIT];
    union socket_address peer;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(uint32_t))];
    struct msghdr message = {.msg_name = &peer,
                             .msg_namelen = sizeof peer,
                             .msg_iov = &(struct iovec){query, sizeof query},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t length = recvmsg(fd, &message, 0);
    if (length <= 0)
        return;
    size_t size = dns_answer(dns, tool_socket_sender_call(&message), answer, query, (size_t)length);
    if (size)
        sendto(fd, answer, size, 0, &peer.any, message.msg_namelen);
}

static size_t wanted(const struct dns_stream *stream)
{
    return NS_INT16SZ + (stream->length < NS_INT16SZ ? 0 : ns_get16(stream->bytes));
}

/* Returns whether to go on. A client that leaves a socket buffer's worth of answers unread is dropped. */
static bool serve(struct dns_stream *stream, int fd)
{
    ssize_t got = recv(fd, stream->bytes + stream->length, wanted(stream) - stream->length, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    stream->length += (size_t)got;
    if (stream->length < wanted(stream))
        return wanted(stream) <= sizeof stream->bytes;

    uint8_t answer[NS_INT16SZ + DNS_ANSWER_LIMIT];
    size_t size = dns_answer(stream->dns, stream->call, answer + NS_INT16SZ, stream->bytes + NS_INT16SZ,
                             stream->length - NS_INT16SZ);
    stream->length = 0;
    ns_put16((unsigned)size, answer);
    return size && send(fd, answer, NS_INT16SZ + size, 0) == (ssize_t)(NS_INT16SZ + size);
}

static void on_stream(int fd, short events, void *owner)
{
    struct dns_stream *stream = owner;
    if ((events & EV_READ) && serve(stream, fd))
        return;
    event_del(&stream->readable);
    close(fd);
    stream->dns->stream_count--;
    free(stream);
}

void dns_add_stream(struct dns *dns, uint32_t call, int fd)
{
    if (dns->stream_count == STREAM_LIMIT) {
        close(fd);
        return;
    }
    struct dns_stream *stream = memory_alloc(sizeof *stream);
    stream->dns = dns;
    stream->call = call;
    dns->stream_count++;
    event_assign(&stream->readable, dns->base, fd, EV_READ | EV_PERSIST, on_stream, stream);
    events_add_for(&stream->readable, STREAM_IDLE_MS);
}
