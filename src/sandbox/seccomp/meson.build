# This runs during the build, so it is made for the build machine, from the few sources that it needs.
filter_generate = executable('filter-generate', 'filter_generate.c', 'filter_compile.c', 'syscalls.c',
  '../../lib/base/buffer.c', '../../lib/base/error.c', '../../lib/base/fd.c', '../../lib/base/memory.c',
  native: true, c_args: '-D_GNU_SOURCE', include_directories: includes,
  dependencies: dependency('libseccomp', native: true))
standard_filters = custom_target(output: 'filter_standard.c', capture: true,
  command: [filter_generate, host_machine.cpu_family()])

seccomp_needs = [policy]
seccomp = declare_dependency(dependencies: seccomp_needs,
  link_with: static_library('seccomp', dependencies: seccomp_needs, sources: [
    standard_filters,
    'filter_compile.c',
    'syscalls.c',
  ]))
