/* What tooljail-gateway has in place of http/. */
#include "sandbox/gateway/inspector.h"

int (*const inspector_create)(struct server_config *config, struct error *err) = NULL;
