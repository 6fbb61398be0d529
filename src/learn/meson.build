learn = declare_dependency(dependencies: [call, wire],
  link_with: static_library('learn', dependencies: [call, wire], sources: [
    'draft.c',
    'guard.c',
    'proposals.c',
    'round.c',
    'survey.c',
  ]))
