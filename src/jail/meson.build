# This runs during the build, so it is made for the build machine, from the few sources that it needs.
filter_generate = executable('filter-generate', 'filter_generate.c', 'filter_compile.c', 'syscalls.c',
  '../base/buffer.c', '../base/error.c', '../base/fd.c', '../base/memory.c',
  native: true, c_args: '-D_GNU_SOURCE', include_directories: includes,
  dependencies: dependency('libseccomp', native: true))
standard_filters = custom_target(output: 'filter_standard.c', capture: true,
  command: [filter_generate, host_machine.cpu_family()])

jail_needs = [plan, dependency('libcap'), dependency('libnl-3.0')]
jail = declare_dependency(dependencies: jail_needs,
  link_with: static_library('jail', dependencies: jail_needs, sources: [
    standard_filters,
    'cover.c',
    'filter.c',
    'filter_compile.c',
    'init.c',
    'jail.c',
    'landlock.c',
    'lift.c',
    'namespaces.c',
    'network.c',
    'overlay.c',
    'review_mounts.c',
    'root.c',
    'setup.c',
    'spec.c',
    'syn_filter.c',
    'syscalls.c',
    'tool.c',
    'tree.c',
  ]))
