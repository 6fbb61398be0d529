# A supervisor and an init work together only if both were built from the same release and the same protocol.
# Reading the files makes a change to them configure the build again.
protocol_id = meson.project_version()
foreach name : ['protocol.h', 'spec.c']
  import('fs').read(name)
  protocol_id += '-' + import('fs').hash(name, 'sha256').substring(0, 8)
endforeach
configure_file(output: 'protocol_id.h', configuration: {'INIT_PROTOCOL_ID': '"@0@"'.format(protocol_id)})

init_main = files('main.c')
init_needs = [dependency('libcap'), dependency('libnl-3.0'), dependency('threads')]
# Not all of lib/base: init holds capabilities, so each file that it gains must be named here.
init_base = files(
  '../../lib/base/error.c',
  '../../lib/base/fd.c',
  '../../lib/base/memory.c',
  '../../lib/base/path.c',
  '../../lib/base/resolve.c',
  '../../lib/base/tree.c',
  '../../lib/base/unshare.c',
)
init = declare_dependency(include_directories: includes, dependencies: init_needs,
  link_with: static_library('init', init_base, include_directories: includes, dependencies: init_needs, sources: [
    'command.c',
    'control.c',
    'copy_up.c',
    'filter.c',
    'gate.c',
    'landlock.c',
    'launcher.c',
    'mask.c',
    'network.c',
    'overlay.c',
    'own.c',
    'review_mounts.c',
    'root.c',
    'setup.c',
    'spec.c',
    'syn_filter.c',
    'tool.c',
    'tripwire.c',
    'update.c',
  ]))
