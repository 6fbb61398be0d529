/* Recognizes credentials in settings, by their keys and by their shapes. Nothing here touches a file. */
#pragma once

#include <stdbool.h>

#include "lib/base/memory.h"

/*
 * Whether the key or variable NAME is a credential's, as "_authToken" and "PIP_PASSWORD" are. A proxy counts
 * as one: it often has a password, and a jail's way out is the gateway.
 */
bool credentials_named(const char *name);
/* Whether TEXT holds a private key, a token of a well-known form, or a credential's name with a value. */
bool credentials_within(const char *text);
/* TEXT without the user part of its URLs, or a query that holds a credential. ssh's user name stays. */
char *credentials_strip_urls(struct arena *arena, const char *text);
