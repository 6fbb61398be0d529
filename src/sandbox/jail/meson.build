jail_needs = [init]
jail = declare_dependency(dependencies: jail_needs,
  link_with: static_library('jail', dependencies: jail_needs, sources: [
    'jail.c',
    'spec.c',
  ]))
