/* The caller's proxy variables, read as curl reads them where clients differ. */
#include "sandbox/gateway/proxy_settings.h"

#include <envz.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox/gateway/sniffed_host.h"
#include "sandbox/gateway/span.h"

#define BLANKS " \t\r\n"

enum {
    SOCKS_FIELD_LIMIT = 255,
    CREDENTIALS_LIMIT = 8192 /* so that a request for a tunnel fits a new socket's buffer */
};

static const struct {
    const char *prefix;
    enum proxy_protocol protocol;
    uint16_t port;
    const char *error;
} schemes[] = {
    {"http://", PROXY_HTTP, 80, NULL},
    {"socks5://", PROXY_SOCKS5, 1080, NULL},
    {"socks5h://", PROXY_SOCKS5_NAMES, 1080, NULL},
    {"https://",
     .error = "is an https:// one, and the gateway can use only http://, socks5:// and socks5h://"},
};

/* An empty one counts as absent. */
static const char *value_of(struct span all, const char *name)
{
    const char *value = envz_get(all.at, all.length, name);
    if (!value)
        return NULL;
    value += strspn(value, BLANKS);
    return *value ? value : NULL;
}

/* Cuts HOST:PORT, [ADDRESS]:PORT, or either host alone. *PORT is NULL without one. */
static char *split_port(char *text, const char **port)
{
    char *end = text[0] == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(end ? end : text, ':');
    *port = NULL;
    if (colon && !strchr(colon + 1, ':')) {
        *colon = '\0';
        *port = colon + 1;
    }
    if (!end)
        return text;
    memmove(end, end + 1, strlen(end));
    return text + 1;
}

static bool read_authority(struct network_proxy *out, struct arena *arena, const char *text)
{
    struct error ignored; /* it would quote what may be part of a password */
    const char *port, *given = split_port(arena_copy_n(arena, text, strcspn(text, "/?#" BLANKS)), &port);
    char host[HOST_SIZE];
    if (sniffed_host_parse(host, given, strlen(given)) != SNIFFED_HOST ||
        (port && *port && network_port_parse(&out->port, port, &ignored) < 0))
        return false;
    out->host = arena_copy(arena, host);
    return true;
}

/* The user part ends at the last '@', since people leave one in a password unescaped. */
static const char *read_server(struct proxy_server *out, struct arena *arena, const char *url)
{
    size_t kind = 0;
    if (strncmp(url + strcspn(url, ":@"), "://", strlen("://")) == 0) {
        while (kind < COUNT(schemes) &&
               strncasecmp(url, schemes[kind].prefix, strlen(schemes[kind].prefix)) != 0)
            kind++;
        if (kind == COUNT(schemes))
            return "is of a kind that the gateway cannot use; it takes http://, socks5:// and socks5h://";
        url += strlen(schemes[kind].prefix);
    }
    if (schemes[kind].error)
        return schemes[kind].error;
    out->protocol = schemes[kind].protocol;
    out->at.port = schemes[kind].port;
    const char *end = strrchr(url, '@');
    if (end && end > url) {
        struct span login = {url, (size_t)(end - url)};
        out->user = span_unescape(arena, span_take_until(&login, ":"));
        span_take_word(&login, ":");
        out->password = span_unescape(arena, login);
        size_t limit = out->protocol == PROXY_HTTP ? CREDENTIALS_LIMIT / 2 : SOCKS_FIELD_LIMIT;
        if (strlen(out->user) > limit || strlen(out->password) > limit)
            return "has too long a user name or password";
    }
    if (!read_authority(&out->at, arena, end ? end + 1 : url))
        return "has no URL of the form http://USER:PASSWORD@HOST:PORT";
    return NULL;
}

void proxy_settings_read(struct proxy_settings *out, struct arena *arena, const char *variables,
                         size_t length)
{
    static const char *const names[PROXY_USES][5] = {
        [PROXY_FOR_HTTP] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"},
        [PROXY_FOR_TLS] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"},
        [PROXY_FOR_OTHER] = {"all_proxy", "ALL_PROXY"}};
    struct span all = {variables, length};
    const char *exceptions = value_of(all, value_of(all, "no_proxy") ? "no_proxy" : "NO_PROXY");
    *out = (struct proxy_settings){.exceptions = arena_copy(arena, exceptions ? exceptions : "")};
    for (size_t use = 0; use < PROXY_USES; use++) {
        struct proxy_server *server = &out->servers[use];
        for (const char *const *name = names[use]; *name && !server->variable; name++) {
            /* Under CGI, a request's Proxy header becomes this variable. */
            bool is_forgeable = strcmp(*name, "HTTP_PROXY") == 0 && value_of(all, "REQUEST_METHOD");
            if (is_forgeable || !value_of(all, *name))
                continue;
            server->variable = *name;
            server->error = read_server(server, arena, value_of(all, *name));
        }
    }
}

/* TEXT is an address, and perhaps /BITS. */
static bool range_has(char *text, struct address address)
{
    const char *first = strsep(&text, "/");
    struct address base;
    if (!address_parse(&base, first) || (text && (!*text || text[strspn(text, "0123456789")])))
        return false;
    unsigned long offset = strchr(first, ':') ? 0 : ADDRESS_IPV4_OFFSET;
    unsigned long bits = text ? strtoul(text, NULL, 10) : ADDRESS_BITS - offset;
    return bits <= ADDRESS_BITS - offset &&
           range_contains(range_around(base, (unsigned)(offset + bits)), address);
}

static bool entry_matches(char *entry, const char *host, uint16_t port)
{
    const char *only_port;
    char *listed = split_port(entry, &only_port), domain[HOST_SIZE];
    struct address address;
    if (only_port && strtoul(only_port, NULL, 10) != port)
        return false;
    if (strcmp(listed, "*") == 0)
        return true;
    if (address_parse(&address, host))
        return range_has(listed, address);
    listed += listed[0] == '*';
    listed += listed[0] == '.';
    return !host_parse(domain, listed, strlen(listed)) &&
           (strcmp(host, domain) == 0 || host_beneath(host, domain));
}

bool proxy_settings_except(const struct proxy_settings *settings, const char *host, uint16_t port)
{
    AUTO_ARENA struct arena arena = {0};
    char *rest = arena_copy(&arena, settings->exceptions);
    for (char *entry; (entry = strsep(&rest, "," BLANKS));)
        if (entry_matches(entry, host, port))
            return true;
    return false;
}
