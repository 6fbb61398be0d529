/* The life of a session's supervisor, in the process that start.c has forked. */
#pragma once

#include "sandbox/session/registry.h"
#include "sandbox/session/start.h"

/* Builds the jail, serves it until it ends, and releases CLAIM. RECORD is the one that CLAIM's file has. */
void session_serve(const struct session_config *config, struct session_claim *claim, json_t *record);
