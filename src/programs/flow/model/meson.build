model_needs = [rpc, dependency('libevent'), dependency('libcurl', version: '>=7.84'),
  dependency('libcrypto', version: '>=3.0')]
flow_model = declare_dependency(dependencies: model_needs,
  link_with: static_library('flow_model', dependencies: model_needs, sources: [
    'content.c',
    'endpoint.c',
    'forward.c',
    'json_to_sse.c',
    'message.c',
    'preauth.c',
    'request.c',
    'sse_to_json.c',
    'stream.c',
    'substitute.c',
    'upstream.c',
  ]))
