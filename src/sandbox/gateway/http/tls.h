/* TLS on both sides: toward the tool under the call's own CA, and toward hosts, which are verified. */
#pragma once

#include "sandbox/gateway/http/ca_bundle.h"

/* It lasts as long as the process, and its keys exist nowhere else. */
struct tls {
    struct ca_bundle ca_bundle; /* the system's roots, `ca_file`, and last the call's CA */
    bool roots_parsed;
    EVP_PKEY *ca_key, *host_key;
    X509 *ca;
    SSL_CTX *toward_tool, *toward_host;
};

/* Makes the CA, and adds it to `ca_bundle`, which is otherwise complete. */
int tls_init(struct tls *tls, struct error *err);
/* Both return NULL on failure. HOST is a name or an address. */
SSL *tls_accept(const struct tls *tls, int fd, const char *host);
SSL *tls_connect(struct tls *tls, int fd, const char *host);
/* Why the host's certificate was rejected, or NULL. */
const char *tls_verify_error(const SSL *connection);
