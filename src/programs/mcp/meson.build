shell_bytes = custom_target(input: 'shell.bash', output: 'shell_bytes.h', capture: true,
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'])

mcp_needs = [session, cmdline, rpc]
mcp = declare_dependency(dependencies: mcp_needs,
  link_with: static_library('mcp', dependencies: mcp_needs, sources: [
    shell_bytes,
    'backend.c',
    'job.c',
    'job_reader.c',
    'job_tools.c',
    'message.c',
    'read_file.c',
    'run_command.c',
    'server.c',
    'session.c',
    'shell.c',
    'summary.c',
    'task.c',
    'tools.c',
    'write_file.c',
  ]))
