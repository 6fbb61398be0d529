result_needs = [policy]
result = declare_dependency(dependencies: result_needs,
  link_with: static_library('result', dependencies: result_needs, sources: [
    'capture.c',
    'describe.c',
    'finding.c',
    'notices.c',
    'omission.c',
    'result.c',
    'violations.c',
  ]))
