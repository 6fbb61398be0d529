/* The process that looks names up for the gateway. */
#include "sandbox/gateway/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"

enum {
    RESOLV_CONF_LIMIT = 16 << 10
};

static bool is_internet(const struct sockaddr *address)
{
    return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

static void look_up(struct resolver_reply *reply, const char *name)
{
    struct addrinfo *found;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return;
    for (struct addrinfo *each = found; each && reply->count < RESOLVER_ADDRESS_LIMIT; each = each->ai_next)
        if (is_internet(each->ai_addr))
            reply->items[reply->count++].address = endpoint_from_socket(each->ai_addr).address;
    freeaddrinfo(found);
}

/* Not by res_ninit, since glibc would then keep the domains for every lookup. The last such line counts. */
static void search(struct resolver_reply *reply, const char *name)
{
    char text[RESOLV_CONF_LIMIT], *rest = text, *domains = NULL;
    if (fd_read_file(AT_FDCWD, "/etc/resolv.conf", text, sizeof text) < 0)
        return;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, " \t");
        if (strcmp(key, "search") == 0 || strcmp(key, "domain") == 0)
            domains = line;
    }
    for (const char *domain; !reply->count && (domain = strsep(&domains, " \t\r"));) {
        char full[2 * HOST_SIZE];
        snprintf(full, sizeof full, "%s.%s", name, domain);
        if (*domain)
            look_up(reply, full);
    }
}

/* Read each time, since a laptop's addresses change during a call. On failure, all count as own. */
static void mark_own(struct resolver_reply *reply)
{
    struct ifaddrs *interfaces = NULL;
    bool unknown = getifaddrs(&interfaces) < 0;
    for (struct resolved_address *item = reply->items; item < reply->items + reply->count; item++) {
        item->own = unknown;
        for (struct ifaddrs *each = interfaces; each && !item->own; each = each->ifa_next)
            item->own = is_internet(each->ifa_addr) &&
                        address_equal(address_unwrap(endpoint_from_socket(each->ifa_addr).address),
                                      address_unwrap(item->address));
    }
    freeifaddrs(interfaces);
}

static void *answer_requests(void *unused)
{
    struct resolver_request request;
    while (TEMP_FAILURE_RETRY(recv(RESOLVER_FD, &request, sizeof request, 0)) == sizeof request) {
        struct resolver_reply reply = {.id = request.id};
        char name[HOST_SIZE];
        request.host[HOST_SIZE - 1] = '\0'; /* The gateway is not trusted. */
        if (address_parse(&reply.items[0].address, request.host)) {
            reply.count = 1;
        } else if (host_parse(name, request.host, strlen(request.host)) == NULL) {
            look_up(&reply, name);
            if (request.searches)
                search(&reply, name);
        }
        mark_own(&reply);
        send(RESOLVER_FD, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    return unused;
}

int resolver_serve(void)
{
    /* No search domains: with them, the name that was checked could be looked up as another one. */
    if (setenv("LOCALDOMAIN", ".", 1) < 0)
        return -1;
    for (int i = 0; i < RESOLVER_THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, answer_requests, NULL) != 0)
            return -1;
    }
    /* Every thread may be deep in a lookup when the gateway hangs up. */
    struct pollfd gateway = {.fd = RESOLVER_FD, .events = POLLRDHUP};
    return TEMP_FAILURE_RETRY(poll(&gateway, 1, -1)) < 0 ? -1 : 0;
}
