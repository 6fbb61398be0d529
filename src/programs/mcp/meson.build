mcp_needs = [supervisor, cmdline, rpc]
mcp = declare_dependency(dependencies: mcp_needs,
  link_with: static_library('mcp', dependencies: mcp_needs, sources: [
    'backend.c',
    'message.c',
    'read_file.c',
    'run_command.c',
    'server.c',
    'summary.c',
    'task.c',
    'tools.c',
    'write_file.c',
  ]))
