policy_needs = [base]
policy = declare_dependency(dependencies: policy_needs,
  link_with: static_library('policy', dependencies: policy_needs, sources: [
    'address.c',
    'host.c',
    'network.c',
    'network_rule.c',
  ]))
