gateway_needs = [policy, dependency('libevent_core'), dependency('libseccomp'), dependency('libcap')]
gateway = declare_dependency(dependencies: gateway_needs,
  link_with: static_library('gateway', dependencies: gateway_needs, sources: [
    'claim.c',
    'claim_http.c',
    'claim_tls.c',
    'confine.c',
    'connection.c',
    'dial.c',
    'dns.c',
    'lookup.c',
    'names.c',
    'nameserver.c',
    'orders.c',
    'relay.c',
    'reporter.c',
    'resolver.c',
    'server.c',
  ]))
