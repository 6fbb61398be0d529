review_needs = [monitor, staging]
review = declare_dependency(dependencies: review_needs,
  link_with: static_library('review', dependencies: review_needs, sources: [
    'copies.c',
    'edits.c',
    'emulate.c',
    'follow.c',
    'hold.c',
    'intercept.c',
    'planted.c',
    'planted_hold.c',
    'rename.c',
    'review.c',
    'trigger_file.c',
  ]))
