suite_report = declare_dependency(dependencies: wire,
  link_with: static_library('suite_report', dependencies: wire, sources: [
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
