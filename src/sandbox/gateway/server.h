/* The gateway's event loop, which runs until the jail is dead and what it sent has been delivered. */
#pragma once

#include "sandbox/gateway/config.h"
#include "sandbox/gateway/lookup.h"
#include "sandbox/gateway/proxy.h"
#include "sandbox/gateway/reporter.h"

struct gateway_server;

/* Reads no byte from the jail. It makes calls that the confined gateway cannot. */
int server_create(struct gateway_server **out, struct server_config *config, struct lookups *lookups,
                  struct proxies *proxies, struct reporter *reporter, struct error *err);
/* Runs once; the process ends after it, so nothing frees SERVER. */
int server_run(struct gateway_server *server, struct error *err);
