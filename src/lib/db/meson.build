db_needs = [base, dependency('sqlite3', version: '>=3.38'), dependency('libmd')]
db = declare_dependency(dependencies: db_needs,
  link_with: static_library('db', dependencies: db_needs, sources: [
    'db.c',
    'record_key.c',
    'withhold.c',
  ]))
