gateway_http_needs = [gateway, dependency('openssl', version: '>=3.0'), cc.find_library('http_parser')]
gateway_http = declare_dependency(dependencies: gateway_http_needs,
  link_with: static_library('gateway_http', dependencies: gateway_http_needs, sources: [
    'admit.c',
    'answer.c',
    'exchange.c',
    'forward.c',
    'har_record.c',
    'har_replay.c',
    'inspector.c',
    'message.c',
    'secrets.c',
    'session.c',
    'set_up.c',
    'side.c',
    'swap.c',
    'tls.c',
    'trust.c',
  ]))
