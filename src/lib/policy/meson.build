# This runs during the build, so it is made for the build machine, from the few sources that it needs.
embed_documents = executable('embed-documents', 'embed.c', 'document.c',
  '../base/buffer.c', '../base/error.c', '../base/fd.c', '../base/memory.c', '../base/path.c',
  native: true, c_args: '-D_GNU_SOURCE', include_directories: includes,
  dependencies: [dependency('jansson', native: true), dependency('yaml-0.1', native: true)])
shipped_source = custom_target(input: shipped_policies, output: 'shipped.c',
  command: [embed_documents, 'shipped_policies', '@INPUT@'], capture: true)

policy_needs = [base, dependency('yaml-0.1'), dependency('libseccomp'), dependency('libmd')]
policy = declare_dependency(dependencies: policy_needs,
  link_with: static_library('policy', dependencies: policy_needs, sources: [
    shipped_source,
    'address.c',
    'document.c',
    'document_write.c',
    'export.c',
    'host.c',
    'http.c',
    'list_change.c',
    'load.c',
    'merge.c',
    'network.c',
    'network_plan.c',
    'network_rule.c',
    'quantity.c',
    'quiet.c',
    'schema.c',
    'shipped_tree.c',
    'spelling.c',
    'value_http.c',
    'value_inherit.c',
    'value_name.c',
    'value_network.c',
    'value_number.c',
    'value_path.c',
  ]))
