review = declare_dependency(dependencies: [audit, stage],
  link_with: static_library('review', dependencies: [audit, stage], sources: [
    'copies.c',
    'edits.c',
    'emulate.c',
    'hold.c',
    'intercept.c',
    'rename.c',
    'review.c',
  ]))
