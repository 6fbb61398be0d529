wire = declare_dependency(dependencies: base, link_with: static_library('wire', 'wire.c', dependencies: base))
