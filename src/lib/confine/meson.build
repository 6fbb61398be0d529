confine_needs = [base, dependency('libseccomp'), dependency('libcap')]
confine = declare_dependency(dependencies: confine_needs,
  link_with: static_library('confine', 'confine.c', dependencies: confine_needs))
