stage = declare_dependency(dependencies: jail,
  link_with: static_library('stage', dependencies: jail, sources: [
    'conflicts.c',
    'content.c',
    'exchange.c',
    'files.c',
    'owner.c',
    'prune.c',
    'record.c',
    'seal.c',
    'store.c',
    'transaction.c',
  ]))
