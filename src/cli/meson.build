cli = declare_dependency(dependencies: call,
  link_with: static_library('cli', dependencies: call, sources: [
    'cli.c',
    'options.c',
    'outputs.c',
    'report.c',
    'run.c',
  ]))
