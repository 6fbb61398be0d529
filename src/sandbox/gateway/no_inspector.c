/* What tooljail-gateway has in place of http/. */
#include "sandbox/gateway/inspector.h"

int (*const inspector_create)(struct orders *orders, struct error *err) = NULL;
