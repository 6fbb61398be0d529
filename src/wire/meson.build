wire = declare_dependency(dependencies: base,
  link_with: static_library('wire', 'private.c', 'wire.c', dependencies: base))
