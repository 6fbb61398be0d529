mcp_needs = [cli, schemas]
mcp = declare_dependency(dependencies: mcp_needs,
  link_with: static_library('mcp', dependencies: mcp_needs, sources: [
    'backend.c',
    'client.c',
    'server.c',
    'summary.c',
    'task.c',
    'tools.c',
  ]))
