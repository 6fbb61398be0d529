db_needs = [base, dependency('libmd')]
db = declare_dependency(dependencies: db_needs,
  link_with: static_library('db', dependencies: db_needs, sources: [
    'record_key.c',
    'withhold.c',
  ]))
