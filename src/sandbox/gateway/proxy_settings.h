/* The caller's proxy variables, read as curl reads them where clients differ. Pure. */
#pragma once

#include "lib/policy/network.h"

enum proxy_use {
    PROXY_FOR_HTTP,
    PROXY_FOR_TLS,
    PROXY_FOR_OTHER,
    PROXY_USES
};

enum proxy_protocol {
    PROXY_HTTP,
    PROXY_SOCKS5,       /* it is given an address, where this host finds one */
    PROXY_SOCKS5_NAMES, /* socks5h */
};

struct proxy_server {
    const char *variable; /* that names it, or NULL */
    const char *error;    /* or NULL: why it cannot be used. It quotes nothing of the value */
    enum proxy_protocol protocol;
    struct network_proxy at;
    const char *user, *password; /* decoded; both NULL if there is none */
};

struct proxy_settings {
    struct proxy_server servers[PROXY_USES];
    const char *exceptions; /* no_proxy */
};

/* VARIABLES is LENGTH bytes of NAME=VALUE, each with a NUL after it. */
void proxy_settings_read(struct proxy_settings *out, struct arena *arena, const char *variables,
                         size_t length);
/* Whether no_proxy lists HOST, which comes from host_parse or address_format. */
bool proxy_settings_except(const struct proxy_settings *settings, const char *host, uint16_t port);
