rpc_needs = [result]
rpc = declare_dependency(dependencies: rpc_needs,
  link_with: static_library('rpc', dependencies: rpc_needs, sources: [
    'output.c',
    'private.c',
    'wire.c',
  ]))
