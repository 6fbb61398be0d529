/* Reads the tool's SYNs from a raw socket, and writes the packets that answer them. */
#include "sandbox/gateway/syn.h"

#include <errno.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
    IPV4_HEADER_LIMIT = 60,
    IPV4_BYTES = ADDRESS_IPV4_OFFSET / 8, /* where they start in a struct address */
    ICMP_HEADER_SIZE = 8,
    ICMP_CHECKSUM_OFFSET = 2,
    HOP_LIMIT = 64,
    /* The longest is an ICMPv6 error that quotes a SYN. */
    PACKET_LIMIT = 2 * sizeof(struct ip6_hdr) + ICMP_HEADER_SIZE + SYN_HEADER_LIMIT
};

struct packet {
    struct address from, to;
    uint8_t protocol;
    uint8_t payload[PACKET_LIMIT];
    size_t length;
};

/* An IPv4 raw socket is given the IP header too. Returns its length, or more than LENGTH. */
static size_t read_ipv4_header(struct syn *syn, const uint8_t *bytes, size_t length)
{
    struct iphdr header;
    if (length < sizeof header)
        return SIZE_MAX;
    memcpy(&header, bytes, sizeof header);
    syn->socket.remote.address = ADDRESS_IPV4(0, 0, 0, 0);
    memcpy(syn->socket.remote.address.bytes + IPV4_BYTES, &header.daddr, sizeof header.daddr);
    return (size_t)header.ihl * 4;
}

/* An IPv6 one is told the destination apart. Returns 0, or SIZE_MAX. */
static size_t read_ipv6_destination(struct syn *syn, struct msghdr *message)
{
    for (struct cmsghdr *each = CMSG_FIRSTHDR(message); each; each = CMSG_NXTHDR(message, each)) {
        if (each->cmsg_level == SOL_IPV6 && each->cmsg_type == IPV6_PKTINFO) {
            memcpy(&syn->socket.remote.address, CMSG_DATA(each), sizeof(struct in6_addr));
            return 0;
        }
    }
    return SIZE_MAX;
}

/* Data that came with the SYN is left out, and the tool's kernel sends it again. */
static bool read_tcp_header(struct syn *syn, const uint8_t *bytes, size_t length)
{
    struct tcphdr header;
    if (length < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    syn->length = (size_t)header.doff * 4;
    if (syn->length < sizeof header || syn->length > length)
        return false;
    memcpy(syn->header, bytes, syn->length);
    syn->socket.local.port = ntohs(header.source);
    syn->socket.remote.port = ntohs(header.dest);
    return true;
}

bool syn_receive(struct syn *out, int raw)
{
    uint8_t bytes[IPV4_HEADER_LIMIT + SYN_HEADER_LIMIT];
    union socket_address from = {.any.sa_family = AF_UNSPEC};
    _Alignas(
        struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo)) + CMSG_SPACE(sizeof(uint32_t))];
    struct msghdr message = {.msg_name = &from,
                             .msg_namelen = sizeof from,
                             .msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t received = recvmsg(raw, &message, 0);
    if (received < 0)
        return false;
    size_t length = (size_t)received, start;
    *out = (struct syn){.raw = raw, .socket.local = endpoint_from_socket(&from.any)};
    out->socket.call = tool_socket_sender_call(&message);
    if (from.any.sa_family == AF_INET)
        start = read_ipv4_header(out, bytes, length);
    else
        start = read_ipv6_destination(out, &message);
    return start <= length && read_tcp_header(out, bytes + start, length - start);
}

static bool is_ipv4(const struct packet *packet)
{
    return address_family(packet->to) == AF_INET;
}

/* LENGTH is even. */
static uint32_t sum_words(const uint8_t *bytes, size_t length)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < length; i += 2)
        sum += (uint32_t)(bytes[i] << 8 | bytes[i + 1]);
    return sum;
}

/* Of RFC 1071, in which the ffff of a mapped address is zero: one pseudo-header serves both families. */
static void set_checksum(struct packet *packet, size_t offset)
{
    packet->payload[offset] = packet->payload[offset + 1] = 0;
    uint32_t sum = sum_words(packet->payload, packet->length);
    if (packet->protocol != IPPROTO_ICMP)
        sum += sum_words(packet->from.bytes, sizeof packet->from.bytes) +
               sum_words(packet->to.bytes, sizeof packet->to.bytes) + packet->protocol +
               (uint32_t)packet->length;
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    packet->payload[offset] = (uint8_t)(~sum >> 8);
    packet->payload[offset + 1] = (uint8_t)~sum;
}

/* Writes PACKET with its IP header, whose checksum the kernel fills in. Returns the length. */
static size_t encode(uint8_t *out, const struct packet *packet)
{
    uint8_t *at;
    if (is_ipv4(packet)) {
        struct iphdr header = {.version = 4,
                               .ihl = sizeof header / 4,
                               .tot_len = htons((uint16_t)(sizeof header + packet->length)),
                               .ttl = HOP_LIMIT,
                               .protocol = packet->protocol};
        memcpy(&header.saddr, packet->from.bytes + IPV4_BYTES, sizeof header.saddr);
        memcpy(&header.daddr, packet->to.bytes + IPV4_BYTES, sizeof header.daddr);
        at = mempcpy(out, &header, sizeof header);
    } else {
        struct ip6_hdr header = {.ip6_flow = htonl(6U << 28),
                                 .ip6_plen = htons((uint16_t)packet->length),
                                 .ip6_nxt = packet->protocol,
                                 .ip6_hlim = HOP_LIMIT};
        memcpy(&header.ip6_src, packet->from.bytes, sizeof header.ip6_src);
        memcpy(&header.ip6_dst, packet->to.bytes, sizeof header.ip6_dst);
        at = mempcpy(out, &header, sizeof header);
    }
    return (size_t)((uint8_t *)mempcpy(at, packet->payload, packet->length) - out);
}

/* Should it be lost, the tool's kernel sends its SYN again. */
static void send_packet(int raw, const struct packet *packet)
{
    uint8_t bytes[PACKET_LIMIT];
    union socket_address to;
    socklen_t length = endpoint_to_socket(&to, (struct endpoint){.address = packet->to});
    sendto(raw, bytes, encode(bytes, packet), 0, &to.any, length);
}

/* Loopback leaves a checksum unfinished. */
static struct packet as_sent(const struct syn *syn)
{
    struct packet packet = {.from = syn->socket.local.address,
                            .to = syn->socket.remote.address,
                            .protocol = IPPROTO_TCP,
                            .length = syn->length};
    memcpy(packet.payload, syn->header, syn->length);
    set_checksum(&packet, offsetof(struct tcphdr, check));
    return packet;
}

void syn_accept(const struct syn *syn)
{
    struct packet packet = as_sent(syn);
    send_packet(syn->raw, &packet);
}

static void make_reset(struct packet *answer, const struct syn *syn)
{
    struct tcphdr given;
    memcpy(&given, syn->header, sizeof given);
    struct tcphdr reset = {.source = given.dest,
                           .dest = given.source,
                           .ack_seq = htonl(ntohl(given.seq) + 1),
                           .doff = sizeof reset / 4,
                           .rst = 1,
                           .ack = 1};
    answer->protocol = IPPROTO_TCP;
    answer->length = sizeof reset;
    memcpy(answer->payload, &reset, sizeof reset);
    set_checksum(answer, offsetof(struct tcphdr, check));
}

static void make_unreachable(struct packet *answer, const struct syn *syn, int code)
{
    struct packet quoted = as_sent(syn);
    if (is_ipv4(answer)) {
        answer->protocol = IPPROTO_ICMP;
        answer->payload[0] = ICMP_DEST_UNREACH;
        answer->payload[1] = code == ENETUNREACH ? ICMP_NET_UNREACH : ICMP_HOST_UNREACH;
    } else {
        answer->protocol = IPPROTO_ICMPV6;
        answer->payload[0] = ICMP6_DST_UNREACH;
        answer->payload[1] = code == ENETUNREACH ? ICMP6_DST_UNREACH_NOROUTE : ICMP6_DST_UNREACH_ADDR;
    }
    answer->length = ICMP_HEADER_SIZE + encode(answer->payload + ICMP_HEADER_SIZE, &quoted);
    set_checksum(answer, ICMP_CHECKSUM_OFFSET);
}

void syn_refuse(const struct syn *syn, int code)
{
    struct packet answer = {.from = syn->socket.remote.address, .to = syn->socket.local.address};
    if (code == EHOSTUNREACH || code == ENETUNREACH)
        make_unreachable(&answer, syn, code);
    else
        make_reset(&answer, syn);
    send_packet(syn->raw, &answer);
}

static uint32_t sequence_of(const struct syn *syn)
{
    struct tcphdr header;
    memcpy(&header, syn->header, sizeof header);
    return header.seq;
}

static const struct past_syn *latest_of(const struct syn_history *history, const struct tool_socket *socket)
{
    for (size_t age = 1; age <= history->count && age <= SYN_HISTORY_LENGTH; age++) {
        const struct past_syn *past = &history->items[(history->count - age) % SYN_HISTORY_LENGTH];
        if (tool_socket_equal(&past->socket, socket))
            return past;
    }
    return NULL;
}

void syn_history_add(struct syn_history *history, const struct syn *syn)
{
    history->items[history->count++ % SYN_HISTORY_LENGTH] = (struct past_syn){syn->socket, sequence_of(syn)};
}

bool syn_history_has(const struct syn_history *history, const struct syn *syn)
{
    const struct past_syn *past = latest_of(history, &syn->socket);
    return past && past->sequence == sequence_of(syn);
}

bool syn_history_find_call(const struct syn_history *history, struct tool_socket *socket)
{
    const struct past_syn *past = latest_of(history, socket);
    if (past)
        socket->call = past->socket.call;
    return past != NULL;
}
