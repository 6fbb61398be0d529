/* Secrets in an exchange: the real value goes to its own hosts, and only the stand-in ever comes back. */
#pragma once

#include "lib/policy/http.h"
#include "sandbox/gateway/http/message.h"
#include "sandbox/gateway/http/replacer.h"

struct loaded_secret {
    const struct secret *policy;
    const char *stand_in, *value; /* of one length */
};

struct secrets {
    struct loaded_secret *items;
    size_t count;
};

/* A zeroed one does nothing. */
struct secret_replacers {
    struct replacer inject; /* this host's stand-ins, to their values */
    struct replacer
        detect; /* finds the stand-ins that must not go to this host; the label is the secret's name */
    struct replacer mask; /* values, as a host might echo them, to their stand-ins */
};

bool secrets_have_host(const struct secrets *secrets, const char *host, uint16_t port);
/* For one request to HOST. Without TLS, no secret may go there. */
void secrets_prepare(struct secret_replacers *out, struct arena *arena, const struct secrets *secrets,
                     const char *host, uint16_t port, bool tls);
/* The name of a secret whose stand-in REQUEST must not carry but does, or NULL. */
const char *secrets_find_misdirected(struct secret_replacers *replacers, struct arena *arena,
                                     const struct head *request);
/* Puts the values in REQUEST's headers, and asks for a response in which an echo can be seen. */
void secrets_inject(struct secret_replacers *replacers, struct arena *arena, struct head *request);
/* False if RESPONSE's body is encoded, so that an echo could pass unseen. */
bool secrets_mask(struct secret_replacers *replacers, struct arena *arena, struct head *response);
/* For the violation that a misdirected stand-in of the secret NAME is. */
const char *secrets_hint(struct arena *arena, const char *name);
