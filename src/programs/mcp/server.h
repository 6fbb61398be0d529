/* The MCP server: reads requests from stdin until it ends. See tooljail-mcp(1). */
#pragma once

#include "programs/mcp/backend.h"

int server_run(struct mcp_backend *backend, struct error *err);
