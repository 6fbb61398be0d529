/* What tooljail-gateway has in place of http/. */
#include "sandbox/gateway/inspector.h"

int (*const inspector_create)(struct inspector **out, int control, struct error *err) = NULL;
