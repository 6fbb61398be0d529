rpc_needs = [result]
rpc = declare_dependency(dependencies: rpc_needs,
  link_with: static_library('rpc', dependencies: rpc_needs, sources: [
    'client.c',
    'lines.c',
    'output.c',
    'params.c',
    'private_service.c',
    'server.c',
    'socket.c',
  ]))
