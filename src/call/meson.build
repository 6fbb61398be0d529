call = declare_dependency(dependencies: [audit, limits],
  link_with: static_library('call', dependencies: [audit, limits], sources: [
    'call.c',
    'capture.c',
    'egress.c',
    'events.c',
    'pump.c',
    'result.c',
    'streams.c',
    'supervisor.c',
  ]))
