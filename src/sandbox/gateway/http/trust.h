/* The certificates that a call trusts, and the files in which the jail's tools find them. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

#include "lib/base/memory.h"
#include "sandbox/plan/trust.h"

struct certificate {
    const unsigned char *der;
    size_t length;
    bool is_extra; /* of `ca_file`, or the call's CA: a program with roots of its own needs only these */
};

/* They stay as bytes: OpenSSL takes a tenth of a second to parse a system's roots. */
struct trust {
    struct arena arena;
    struct certificate *items;
    size_t count;
};

/* Adds the certificates in the PEM text of FD, and nothing else that it holds. An EXTRA one must parse. */
int trust_read(struct trust *trust, int fd, bool extra, struct error *err);
void trust_add(struct trust *trust, const X509 *certificate);
/* The last of TRUST is the call's CA. Sets errno. */
int trust_write(const struct trust *trust, enum trust_file file, int fd);
/* In trust_nss.c: writes a cert9.db. Sets errno. */
int trust_nss_write(const struct trust *trust, int fd);
/* Adds the first COUNT to STORE. */
void trust_fill_store(const struct trust *trust, size_t count, X509_STORE *store);
