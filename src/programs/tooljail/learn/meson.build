learn_needs = [supervisor, rpc]
learn = declare_dependency(dependencies: learn_needs,
  link_with: static_library('learn', dependencies: learn_needs, sources: [
    'draft.c',
    'denylist.c',
    'proposals.c',
    'round.c',
    'host_scan.c',
  ]))
