base_needs = [dependency('jansson'), dependency('threads'), cc.find_library('resolv')]
base = declare_dependency(include_directories: includes, dependencies: base_needs,
  link_with: static_library('base', include_directories: includes, dependencies: base_needs, sources: [
    'buffer.c',
    'clock.c',
    'error.c',
    'fd.c',
    'glob.c',
    'helper.c',
    'loop.c',
    'memory.c',
    'notices.c',
    'parcel.c',
    'path.c',
    'placeholder.c',
    'resolve.c',
    'text.c',
    'thread.c',
  ]))
