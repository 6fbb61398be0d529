model_needs = [rpc, dependency('libevent'), dependency('libcurl', version: '>=7.84')]
flow_model = declare_dependency(dependencies: model_needs,
  link_with: static_library('flow_model', dependencies: model_needs, sources: [
    'assemble.c',
    'content.c',
    'disperse.c',
    'endpoint.c',
    'forward.c',
    'gate.c',
    'message.c',
    'request.c',
    'stream.c',
    'substitute.c',
    'transfers.c',
    'upstream.c',
    'usage.c',
  ]))
