/* The MCP server: reads requests from stdin until it ends. See tooljail-mcp(1). */
#pragma once

#include "programs/mcp/session.h"

/* SESSION may be NULL. */
int server_run(struct mcp_backend *backend, struct mcp_session *session, struct error *err);
