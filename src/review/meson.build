review = declare_dependency(dependencies: [audit, stage],
  link_with: static_library('review', dependencies: [audit, stage], sources: [
    'armed.c',
    'copies.c',
    'edits.c',
    'emulate.c',
    'hold.c',
    'intercept.c',
    'planted.c',
    'planted_hold.c',
    'rename.c',
    'review.c',
    'verdict.c',
  ]))
