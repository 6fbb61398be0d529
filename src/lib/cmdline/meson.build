cmdline_needs = [result]
cmdline = declare_dependency(dependencies: cmdline_needs,
  link_with: static_library('cmdline', dependencies: cmdline_needs, sources: [
    'cli.c',
    'options.c',
    'report.c',
  ]))
