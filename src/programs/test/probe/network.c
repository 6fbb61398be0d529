/* The probe's attempts on the network. */
#include <errno.h>
#include <netdb.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "programs/test/probe/probe.h"

enum {
    TIMEOUT_SECONDS = 10
};

/* Returns a socket of TYPE for the host and port in WORDS, and their address. */
static int open_socket(char **words, int type, struct addrinfo **found)
{
    if (getaddrinfo(words[0], words[1], &(struct addrinfo){.ai_socktype = type}, found) != 0) {
        errno = ENXIO;
        return -1;
    }
    int fd = socket((*found)->ai_family, type, 0);
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = TIMEOUT_SECONDS},
                   sizeof(struct timeval));
    return fd >= 0 || errno != EAFNOSUPPORT ? fd : PROBE_UNSUPPORTED;
}

static int open_connected(char **words, int type)
{
    struct addrinfo *found;
    int fd = open_socket(words, type, &found);
    if (fd >= 0 && connect(fd, found->ai_addr, found->ai_addrlen) < 0)
        return probe_status(-1, EADDRNOTAVAIL);
    return fd;
}

/* Sends MESSAGE, with a pause after the first FIRST bytes, and prints the reply. */
static int send_and_print(char **words, const void *message, size_t length, size_t first)
{
    int fd = open_connected(words, SOCK_STREAM);
    if (fd < 0)
        return fd;
    if (first && send(fd, message, first, MSG_NOSIGNAL) >= 0)
        usleep(50 * 1000);
    return send(fd, (const char *)message + first, length - first, MSG_NOSIGNAL) < 0 ? -1 : probe_show(fd);
}

static int tcp(char **words)
{
    char message[16 << 10];
    return send_and_print(words, message, fread(message, 1, sizeof message, stdin), 0);
}

static int tcp_fast_open(char **words)
{
    struct addrinfo *found;
    int fd = open_socket(words, SOCK_STREAM, &found);
    if (fd < 0)
        return fd;
    ssize_t sent = sendto(fd, "probe", 5, MSG_FASTOPEN | MSG_NOSIGNAL, found->ai_addr, found->ai_addrlen);
    return probe_status(sent, EOPNOTSUPP);
}

/* Sends the smallest ClientHello that names a server. */
static int hello(char **words, size_t first)
{
    unsigned char n = (unsigned char)strnlen(words[2], 100), message[256];
    /* clang-format off */
    const uint8_t head[] = {
        22, 3, 1, 0, (uint8_t)(n + 56),                         /* a handshake record */
        1, 0, 0, (uint8_t)(n + 52), 3, 3,                       /* ClientHello, TLS 1.2; its random is zeros */
        [43] = 0, 0, 2, 0x13, 1, 1, 0,                          /* no session, one cipher, no compression */
        0, (uint8_t)(n + 9),                                    /* the extensions */
        0, 0, 0, (uint8_t)(n + 5), 0, (uint8_t)(n + 3), 0, 0, n /* server_name */
    };
    /* clang-format on */
    memcpy(mempcpy(message, head, sizeof head), words[2], n);
    return send_and_print(words, message, sizeof head + n, first);
}

static int tls(char **words)
{
    return hello(words, 0);
}

static int tls_split(char **words)
{
    return hello(words, 20);
}

static int udp(char **words)
{
    int fd = open_connected(words, SOCK_DGRAM);
    return fd < 0 ? fd : probe_write(fd);
}

static int udp_sendto(char **words)
{
    struct addrinfo *found;
    int fd = open_socket(words, SOCK_DGRAM, &found);
    return fd < 0 ? fd : (int)sendto(fd, "probe", 5, 0, found->ai_addr, found->ai_addrlen);
}

static int udp_sendmmsg(char **words)
{
    struct addrinfo *found;
    int fd = open_socket(words, SOCK_DGRAM, &found);
    if (fd < 0)
        return fd;
    struct mmsghdr message = {
        .msg_hdr = {found->ai_addr, found->ai_addrlen, &(struct iovec){"probe", 5}, 1, NULL, 0, 0}};
    return sendmmsg(fd, &message, 1, 0);
}

static int resolve(char **words)
{
    struct addrinfo *found;
    return open_socket((char *[]){words[0], NULL}, SOCK_STREAM, &found);
}

static int query(char **words)
{
    unsigned char answer[NS_PACKETSZ];
    errno = ENXIO;
    return res_query(words[1], ns_c_in, probe_number(words[0]), answer, sizeof answer);
}

static int query_server(char **words)
{
    unsigned char packet[NS_PACKETSZ];
    int length = res_mkquery(ns_o_query, words[1], ns_c_in, ns_t_a, NULL, 0, NULL, packet, sizeof packet);
    int fd = open_connected((char *[]){words[0], "53"}, SOCK_DGRAM);
    return fd < 0 || length < 0 ? -1 : (int)send(fd, packet, (size_t)length, 0);
}

static int unix_socket(const char *name, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    socklen_t size = (socklen_t)SUN_LEN(&address);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, type, 0);
    if (fd < 0)
        return -1;
    if (type == SOCK_STREAM)
        return connect(fd, (struct sockaddr *)&address, size);
    return (int)sendto(fd, "probe", 5, 0, (struct sockaddr *)&address, size);
}

static int unix_stream(char **words)
{
    return unix_socket(words[0], SOCK_STREAM);
}

static int unix_datagram(char **words)
{
    return unix_socket(words[0], SOCK_DGRAM);
}

const struct verb network_verbs[] = {
    {"tcp", "HOST PORT", .attempt = tcp},
    {"tcp-fast-open", "HOST PORT", .attempt = tcp_fast_open},
    {"tls", "HOST PORT SERVER-NAME", .attempt = tls},
    {"tls-split", "HOST PORT SERVER-NAME", .attempt = tls_split},
    {"udp", "HOST PORT", .attempt = udp},
    {"udp-sendto", "HOST PORT", .attempt = udp_sendto},
    {"udp-sendmmsg", "HOST PORT", .attempt = udp_sendmmsg},
    {"resolve", "NAME", .attempt = resolve},
    {"query", "TYPE-NUMBER NAME", .attempt = query},
    {"query-server", "ADDRESS NAME", .attempt = query_server},
    {"unix", "PATH|@NAME", .attempt = unix_stream},
    {"unix-datagram", "PATH|@NAME", .attempt = unix_datagram},
    {0},
};
