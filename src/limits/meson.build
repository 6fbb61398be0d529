limits = declare_dependency(dependencies: base,
  link_with: static_library('limits', dependencies: base, sources: [
    'census.c',
    'cgroup.c',
    'counters.c',
    'footprint.c',
    'limiter.c',
    'scope.c',
    'shmem.c',
    'stillness.c',
    'subtree.c',
    'watchdog.c',
  ]))
