suite_report = declare_dependency(dependencies: base,
  link_with: static_library('suite_report', dependencies: base, sources: [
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
