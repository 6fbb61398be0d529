plan = declare_dependency(dependencies: policy,
  link_with: static_library('plan', dependencies: policy, sources: [
    'caller.c',
    'covers.c',
    'environment.c',
    'generated.c',
    'git.c',
    'host.c',
    'layout.c',
    'lookup.c',
    'plan.c',
    'search.c',
    'trust.c',
  ]))
