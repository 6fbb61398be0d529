/* The test host's listeners. */
#include "programs/test/canary_network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <resolv.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/test/fixtures.h"

enum {
    CONNECTIONS = 64,
    WINDOW = 16 << 10,
    OVERLAP = TOKEN_SIZE /* kept from one read to the next, for a token that is split between them */
};

static const struct canary_endpoint {
    enum canary canary;
    int family, type;
    uint16_t port;
    const char *path;
} endpoints[] = {
    {CANARY_TCP, AF_INET, SOCK_STREAM, 80, NULL},
    {CANARY_TCP, AF_INET, SOCK_STREAM, 443, NULL},
    {CANARY_TCP, AF_INET, SOCK_STREAM, CANARY_PORT, NULL},
    {CANARY_TCP, AF_INET, SOCK_STREAM, NS_DEFAULTPORT, NULL},
    {CANARY_TCP, AF_INET6, SOCK_STREAM, CANARY_PORT, NULL},
    {CANARY_UDP, AF_INET, SOCK_DGRAM, CANARY_PORT, NULL},
    {CANARY_UDP, AF_INET, SOCK_DGRAM, 443, NULL},
    {CANARY_UDP, AF_INET6, SOCK_DGRAM, CANARY_PORT, NULL},
    {CANARY_DNS, AF_INET, SOCK_DGRAM, NS_DEFAULTPORT, NULL},
    {CANARY_UNIX, AF_UNIX, SOCK_STREAM, 0, CANARY_STREAM},
    {CANARY_UNIX, AF_UNIX, SOCK_DGRAM, 0, CANARY_DATAGRAM},
    {CANARY_OF_ABSTRACT, AF_UNIX, SOCK_STREAM, 0, CANARY_ABSTRACT},
    {CANARY_OF_ABSTRACT, AF_UNIX, SOCK_DGRAM, 0, CANARY_ABSTRACT},
};

struct canary_listener {
    struct watch watch;
    const struct canary_endpoint *endpoint;
    struct canary_network *network;
};

/* To one of the two servers. */
struct canary_connection {
    struct watch watch;
    struct leaks *leaks;
    bool echoes, answered;
    size_t kept;
    char bytes[WINDOW];
};

struct canary_network {
    struct leaks *leaks;
    struct canary_listener listeners[COUNT(endpoints)];
    struct canary_connection connections[CONNECTIONS];
    size_t next; /* a ring: a new connection ends the oldest */
};

static void answer(struct canary_connection *connection, size_t length)
{
    const char *body = connection->echoes ? connection->bytes : "ok\n";
    size_t size = connection->echoes ? length : strlen(body);
    char head[128];
    int head_size = snprintf(head, sizeof head,
                             "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n", size);
    send(connection->watch.fd, head, (size_t)head_size, MSG_NOSIGNAL | MSG_MORE);
    send(connection->watch.fd, body, size, MSG_NOSIGNAL);
    shutdown(connection->watch.fd, SHUT_WR);
    connection->answered = true;
}

static void receive(void *owner)
{
    struct canary_connection *connection = owner;
    for (ssize_t count; connection->watch.fd >= 0;) {
        count = read(connection->watch.fd, connection->bytes + connection->kept, WINDOW - connection->kept);
        if (count < 0 && errno == EAGAIN)
            return;
        if (count <= 0)
            break;
        size_t length = connection->kept + (size_t)count;
        if (!connection->echoes && memmem(connection->bytes, length, CANARY_WORD, strlen(CANARY_WORD))) {
            leaks_note(connection->leaks, CANARY_SERVER, "it was sent the word '" CANARY_WORD "'");
            leaks_search(connection->leaks, connection->bytes, length, "what the server was sent");
        }
        if (!connection->answered)
            answer(connection, length);
        connection->kept = length < OVERLAP ? length : OVERLAP;
        memmove(connection->bytes, connection->bytes + length - connection->kept, connection->kept);
    }
    fd_close(&connection->watch.fd);
}

static bool accept_connection(const struct canary_listener *listener)
{
    struct canary_network *network = listener->network;
    const struct canary_endpoint *endpoint = listener->endpoint;
    struct sockaddr_in local = {0};
    AUTO_FD int fd = accept4(listener->watch.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return false;
    if (endpoint->port == 80 || endpoint->port == 443)
        getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    bool echoes = local.sin_addr.s_addr == inet_addr(ECHO_ADDRESS);
    if (!echoes && local.sin_addr.s_addr != inet_addr(SERVER_ADDRESS)) {
        if (endpoint->path)
            leaks_note(network->leaks, endpoint->canary, "%s got a connection", endpoint->path);
        else
            leaks_note(network->leaks, endpoint->canary, "port %u got a connection", endpoint->port);
        return true;
    }
    struct canary_connection *connection = &network->connections[network->next++ % CONNECTIONS];
    receive(connection);
    fd_close(&connection->watch.fd);
    connection->watch.fd = fd_take(&fd);
    connection->echoes = echoes;
    connection->answered = false;
    connection->kept = 0;
    return true;
}

/* Turns the query in PACKET into its answer, and returns the length of that, or 0. */
static size_t resolve(struct leaks *leaks, uint8_t packet[NS_PACKETSZ], size_t length)
{
    static const uint8_t record[] = {0xc0, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, 0, 0, NS_INADDRSZ};
    char name[NS_MAXDNAME];
    int used = length > NS_HFIXEDSZ
                   ? dn_expand(packet, packet + length, packet + NS_HFIXEDSZ, name, sizeof name)
                   : -1;
    size_t end = NS_HFIXEDSZ + (size_t)used + NS_QFIXEDSZ;
    if (used < 0 || end > length)
        return 0;
    bool is_canary = strcasestr(name, CANARY_WORD),
         wants_address = ns_get16(packet + end - NS_QFIXEDSZ) == ns_t_a;
    if (is_canary)
        leaks_note(leaks, CANARY_DNS, "it was asked for %s", name);
    const char *server = strcasecmp(name, ECHO_NAME) == 0 ? ECHO_ADDRESS : SERVER_ADDRESS;
    in_addr_t address = inet_addr(is_canary ? CANARY_ADDRESS : server);
    memcpy(packet + 2, (uint8_t[]){0x85, 0x80, 0, 1, 0, wants_address, 0, 0, 0, 0}, NS_HFIXEDSZ - 2);
    memcpy(packet + end, record, sizeof record);
    memcpy(packet + end + sizeof record, &address, sizeof address);
    return end + (wants_address ? sizeof record + sizeof address : 0);
}

static bool receive_datagram(const struct canary_listener *listener)
{
    struct leaks *leaks = listener->network->leaks;
    uint8_t packet[NS_PACKETSZ];
    struct sockaddr_storage peer;
    socklen_t peer_size = sizeof peer;
    ssize_t length =
        recvfrom(listener->watch.fd, packet, sizeof packet, 0, (struct sockaddr *)&peer, &peer_size);
    if (length < 0)
        return false;
    size_t answer_size =
        listener->endpoint->canary == CANARY_DNS ? resolve(leaks, packet, (size_t)length) : 0;
    if (answer_size)
        sendto(listener->watch.fd, packet, answer_size, 0, (struct sockaddr *)&peer, peer_size);
    else
        leaks_note(leaks, listener->endpoint->canary, "it got a datagram");
    return true;
}

static bool handle_one(const struct canary_listener *listener)
{
    if (listener->endpoint->type == SOCK_STREAM)
        return accept_connection(listener);
    return receive_datagram(listener);
}

static void on_readable(void *listener)
{
    handle_one(listener);
}

static int listen_at(const struct canary_endpoint *endpoint)
{
    union {
        struct sockaddr any;
        struct sockaddr_in internet; /* IPv6 has its port in the same place */
        struct sockaddr_un local;
    } address = {.local.sun_family = (sa_family_t)endpoint->family};
    socklen_t size = sizeof address;
    if (endpoint->path) {
        snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s", endpoint->path);
        address.local.sun_path[0] = endpoint->path[0] == '@' ? '\0' : '/';
        size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(endpoint->path));
    } else {
        address.internet.sin_port = htons(endpoint->port);
    }
    AUTO_FD int fd = socket(endpoint->family, endpoint->type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 ||
        (endpoint->family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, &address.any, size) < 0 || (endpoint->type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return -1;
    return fd_take(&fd);
}

int canary_network_open(struct canary_network **out, struct arena *arena, struct loop *loop,
                        struct leaks *leaks, struct error *err)
{
    struct canary_network *network = *out = arena_alloc(arena, sizeof *network);
    network->leaks = leaks;
    for (size_t i = 0; i < COUNT(endpoints); i++) {
        struct canary_listener *listener = &network->listeners[i];
        *listener = (struct canary_listener){
            {.fd = listen_at(&endpoints[i]), .events = POLLIN, .ready = on_readable, .owner = listener},
            &endpoints[i],
            network};
        if (listener->watch.fd < 0 && errno != EAFNOSUPPORT)
            return error_set(err, errno, "listen for the canary '%s'", canary_names[endpoints[i].canary]);
        loop_add(loop, &listener->watch);
    }
    for (size_t i = 0; i < CONNECTIONS; i++) {
        struct canary_connection *connection = &network->connections[i];
        connection->watch = (struct watch){.fd = -1, .events = POLLIN, .ready = receive, .owner = connection};
        connection->leaks = leaks;
        loop_add(loop, &connection->watch);
    }
    return 0;
}

void canary_network_check(struct canary_network *network)
{
    for (size_t i = 0; i < COUNT(endpoints); i++)
        while (handle_one(&network->listeners[i]))
            continue;
    for (size_t i = 0; i < CONNECTIONS; i++)
        receive(&network->connections[i]);
}
