wire_needs = [base, dependency('libmd')]
wire = declare_dependency(dependencies: wire_needs,
  link_with: static_library('wire', 'output.c', 'private.c', 'record_key.c', 'wire.c', 'withhold.c',
    dependencies: wire_needs))
