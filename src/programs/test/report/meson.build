suite_report = declare_dependency(dependencies: rpc,
  link_with: static_library('suite_report', dependencies: rpc, sources: [
    'baseline.c',
    'github.c',
    'inert.c',
    'json.c',
    'junit.c',
    'person.c',
    'report.c',
    'tally.c',
    'tap.c',
    'wording.c',
  ]))
