/* What all inspected connections of a call share. */
#pragma once

#include <sys/queue.h>

#include "sandbox/gateway/config.h"
#include "sandbox/gateway/http/har.h"
#include "sandbox/gateway/http/secrets.h"
#include "sandbox/gateway/http/tls.h"

struct mock_body {
    const char *file;
    struct buffer bytes;
};

struct inspection {
    struct inspector inspector; /* first, so that one pointer stands for both */
    struct policy policy;       /* only `network.http`, `network.mocks` and `secrets` */
    struct tls tls;
    struct secrets secrets;
    LIST(struct mock_body) bodies;
    size_t *mock_turns; /* how many requests each mock has answered */
    struct recorder recorder;
    struct replay replay;
    LIST_HEAD(, http_connection) connections;
};

/* Fills a zeroed INSPECTION from CONFIG's files, and writes the jail's CA bundles. */
int inspection_set_up(struct inspection *inspection, struct server_config *config, struct error *err);
