/* Trusted certificates as NSS keeps them, in a cert9.db. */
#pragma once

#include "sandbox/gateway/http/trust.h"

/* Sets errno. */
int trust_nss_write(const struct trust *trust, int fd);
