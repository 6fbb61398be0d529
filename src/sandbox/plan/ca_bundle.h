/* The CA bundles in which a jail's tools find the call's CA, after the system's and `network.ca_file`. */
#pragma once

#include <stddef.h>

enum ca_bundle_file {
    CA_BUNDLE_PEM,
    CA_BUNDLE_JAVA,
    CA_BUNDLE_CA_PEM, /* the CA alone, since Firefox takes one certificate from a file */
    /* These three lack the roots. */
    CA_BUNDLE_EXTRA_PEM, /* to go before the system's bundle */
    CA_BUNDLE_CHROMIUM,  /* a managed policy */
    CA_BUNDLE_NSS,       /* a cert9.db, which is all that Chromium's headless shell reads */
    CA_BUNDLE_FILES
};

struct plan;

/* They are planned empty, since the CA is made later. BYTES must last as long as PLAN. */
void ca_bundle_fill(struct plan *plan, enum ca_bundle_file file, const char *bytes, size_t length);
