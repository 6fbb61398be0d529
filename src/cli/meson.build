cli = declare_dependency(dependencies: call,
  link_with: static_library('cli', dependencies: call, sources: [
    'check.c',
    'cli.c',
    'options.c',
    'outputs.c',
    'report.c',
    'run.c',
  ]))
