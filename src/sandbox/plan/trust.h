/* The CA bundles in which a jail's tools find the call's CA, after the system's and `network.ca_file`. */
#pragma once

#include <stddef.h>

enum trust_file {
    TRUST_PEM,
    TRUST_JAVA,
    TRUST_CA_PEM, /* the CA alone, since Firefox takes one certificate from a file */
    /* These three lack the roots. */
    TRUST_EXTRA_PEM, /* to follow the system's bundle */
    TRUST_CHROMIUM,  /* a managed policy */
    TRUST_NSS,       /* a cert9.db, which is all that Chromium's headless shell reads */
    TRUST_FILES
};

struct plan;

/* They are planned empty, since the CA is made later. BYTES must last as long as PLAN. */
void trust_fill(struct plan *plan, enum trust_file file, const char *bytes, size_t length);
