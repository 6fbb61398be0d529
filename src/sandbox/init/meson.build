init_needs = [plan, seccomp, dependency('libcap'), dependency('libnl-3.0')]
init = declare_dependency(dependencies: init_needs,
  link_with: static_library('init', dependencies: init_needs, sources: [
    'mask.c',
    'filter.c',
    'init.c',
    'landlock.c',
    'copy_up.c',
    'namespaces.c',
    'network.c',
    'overlay.c',
    'review_mounts.c',
    'root.c',
    'setup.c',
    'syn_filter.c',
    'tool.c',
    'tree.c',
  ]))
