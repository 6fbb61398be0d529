suite_report = declare_dependency(dependencies: rpc,
  link_with: static_library('suite_report', dependencies: rpc, sources: [
    'baseline.c',
    'console.c',
    'escape.c',
    'github.c',
    'json.c',
    'junit.c',
    'render.c',
    'report.c',
    'results.c',
    'tap.c',
  ]))
