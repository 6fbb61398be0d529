learn = declare_dependency(dependencies: call,
  link_with: static_library('learn', dependencies: call, sources: [
    'draft.c',
    'guard.c',
    'proposals.c',
    'round.c',
    'survey.c',
  ]))
