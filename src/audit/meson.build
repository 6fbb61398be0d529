audit = declare_dependency(dependencies: jail,
  link_with: static_library('audit', dependencies: jail, sources: [
    'classify.c',
    'connect.c',
    'decode.c',
    'finding.c',
    'hint.c',
    'notify.c',
    'observer.c',
    'seed.c',
    'sweep.c',
    'tracee.c',
    'violations.c',
  ]))
