/* The `network` section of a policy: its rules as text, and what they decide. All of it is pure. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/policy/address.h"
#include "lib/policy/host.h"

enum network_rule_kind {
    NETWORK_NAME,      /* example.org */
    NETWORK_DOMAIN,    /* *.example.org */
    NETWORK_ANY,       /* *: every name, and every public address */
    NETWORK_LOCALHOST, /* the host's 127.0.0.1 and ::1 */
    NETWORK_RANGE      /* 192.0.2.0/24, or one address */
};

struct network_rule {
    enum network_rule_kind kind;
    const char *name;   /* NETWORK_NAME, and NETWORK_DOMAIN without its "*." */
    struct range range; /* NETWORK_RANGE */
    uint16_t port;      /* 0: 80 and 443 in `allow`, every port in `deny` */
    uint16_t last_port; /* of a range that starts at `port`; 0 for one port */
    const char *origin; /* the policy or flag that gave it, where one did */
};

struct network_rule_list {
    struct network_rule *items;
    size_t count;
    size_t sorted; /* how many, at the front, are NETWORK_NAME rules sorted by name; see network_sort */
};

/* One pair of `hosts`. */
struct network_host {
    const char *name;
    struct address address;
};

struct network_host_list {
    struct network_host *items;
    size_t count;
};

struct port_list {
    uint16_t *items;
    size_t count;
};

struct network_proxy {
    const char *host; /* a name or an address; NULL for no proxy of the policy's */
    uint16_t port;
    bool is_none; /* `proxy: none`: the caller's proxy is not used either */
};

/* A zeroed policy allows nothing. Any list may hold repeats; of two `hosts` with one name the last counts. */
struct network_policy {
    struct network_rule_list allow, ask, deny;
    struct network_host_list hosts;
    struct network_proxy proxy;
    uint64_t max_upload, bandwidth, latency_ms; /* bytes, and bytes a second. 0: none */
    LIST(struct http_rule) http;                /* see http.h, as for the next */
    LIST(struct mock) mocks;
    const char *ca_file; /* a clean absolute path, or NULL */
    struct port_list publish;
};

enum {
    NETWORK_RULE_SIZE = HOST_PORT_SIZE + 8
};

/* One item of `allow` or `deny`. The message quotes TEXT, unescaped, unless it may hold a password. */
int network_rule_parse(struct network_rule *out, struct arena *arena, const char *text, struct error *err);
/* The text that parses to RULE again. Returns OUT. */
const char *network_rule_format(char out[NETWORK_RULE_SIZE], const struct network_rule *rule);
/* One pair of `hosts`. Its text is `name` and address_format(). */
int network_host_parse(struct network_host *out, struct arena *arena, const char *name, const char *address,
                       struct error *err);
/* `proxy`, and the text that parses to it again. The message never quotes a password. */
int network_proxy_parse(struct network_proxy *out, struct arena *arena, const char *text, struct error *err);
const char *network_proxy_format(char out[NETWORK_RULE_SIZE], const struct network_proxy *proxy);
/* One item of `publish`: 1 to 65535, in decimal. */
int network_port_parse(uint16_t *out, const char *text, struct error *err);

enum network_verdict {
    NETWORK_ALLOWED,
    NETWORK_ASK,      /* it needs approval */
    NETWORK_UNLISTED, /* no rule of `allow` matches */
    NETWORK_DENIED,   /* a rule of `deny` matches */
    NETWORK_PRIVATE   /* the address is not public, and the policy does not name it */
};

/* The rules that can permit a connection: those of `allow`, then those of `ask`. NULL past the last. */
const struct network_rule *network_permit_rule(const struct network_policy *policy, size_t index);
/* The ports of such a rule, in order: the first after AFTER, which is 0 to begin with. 0 past the last. */
uint16_t network_rule_next_port(const struct network_rule *rule, uint16_t after);
bool network_rule_opens_port(const struct network_rule *rule, uint16_t port);
/* Whether DENIAL, a rule of `deny`, refuses all that RULE permits. */
bool network_rule_denies_all(const struct network_rule *denial, const struct network_rule *rule);
/* The address that `hosts` gives NAME, or NULL. Every NAME below comes from host_parse. */
const struct address *network_pinned(const struct network_policy *policy, const char *name);

/* Sorts the rules for binary search. No verdict changes, but a network_plan built afterwards would. */
void network_sort(struct network_policy *policy);

/* Whether the tool may connect to NAME at PORT. With PORT 0: whether it may look NAME up. */
enum network_verdict network_check_name(const struct network_policy *policy, const char *name, uint16_t port);
/* Whether the tool may connect to a literal address. OWN: the address is one of the host's. */
enum network_verdict network_check_address(const struct network_policy *policy, struct endpoint to, bool own);
/* Whether the allowed NAME may be reached at the address that it resolved to. Stops DNS rebinding. */
enum network_verdict network_check_resolved(const struct network_policy *policy, const char *name,
                                            struct endpoint to, bool own);
/* Whether `allow` or `ask` has `localhost` at PORT. */
bool network_allows_localhost(const struct network_policy *policy, uint16_t port);
