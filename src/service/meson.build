service_needs = [cli, dependency('libevent_core'), dependency('sqlite3')]
service = declare_dependency(dependencies: service_needs,
  link_with: static_library('service', dependencies: service_needs, sources: [
    'archive.c',
    'catalog.c',
    'child.c',
    'job.c',
    'listener.c',
    'log.c',
    'methods.c',
    'peer.c',
    'queue.c',
    'request.c',
    'rpc.c',
    'serve.c',
    'service.c',
    'stats.c',
    'supervise.c',
  ]))
