policy_needs = [base, dependency('yaml-0.1'), dependency('libseccomp'), dependency('libmd')]
policy = declare_dependency(dependencies: policy_needs,
  # A shipped policy is one string, longer than the 4095 bytes that ISO C promises.
  link_with: static_library('policy', dependencies: policy_needs, include_directories: shipped_includes,
    c_args: '-Wno-overlength-strings', sources: [
    'address.c',
    'document.c',
    'document_write.c',
    'export.c',
    'host.c',
    'load.c',
    'merge.c',
    'network.c',
    'network_rule.c',
    'quantity.c',
    'quiet.c',
    'schema.c',
    'spelling.c',
    'surrogates.c',
    'value_limit.c',
    'value_name.c',
    'value_network.c',
    'value_path.c',
  ]))
