/* The certificates that a call trusts, and the files in which the jail's tools find them. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

#include "lib/base/memory.h"
#include "sandbox/plan/ca_bundle.h"

struct certificate {
    const unsigned char *der;
    size_t length;
    bool is_extra; /* of `ca_file`, or the call's CA: a program with roots of its own needs only these */
};

/* They stay as bytes: OpenSSL takes a tenth of a second to parse a system's roots. */
struct ca_bundle {
    struct arena arena;
    struct certificate *items;
    size_t count;
};

/* Adds the certificates in the PEM text of FD, and nothing else that it holds. An EXTRA one must parse. */
int ca_bundle_read(struct ca_bundle *ca_bundle, int fd, bool extra, struct error *err);
void ca_bundle_add(struct ca_bundle *ca_bundle, const X509 *certificate);
/* The last of CA_BUNDLE is the call's CA. Sets errno. */
int ca_bundle_write(const struct ca_bundle *ca_bundle, enum ca_bundle_file file, int fd);
/* In ca_bundle_nss.c: writes a cert9.db. Sets errno. */
int ca_bundle_write_nss(const struct ca_bundle *ca_bundle, int fd);
/* Adds the first COUNT to STORE. */
void ca_bundle_fill_store(const struct ca_bundle *ca_bundle, size_t count, X509_STORE *store);
