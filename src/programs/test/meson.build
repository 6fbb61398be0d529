subdir('report')

embedded = []
foreach array, documents : {'shipped_suites': shipped_suites, 'shipped_payloads': shipped_payloads}
  embedded += custom_target(input: documents, output: array + '.c', command: [embed_documents, array, '@INPUT@'],
    capture: true)
endforeach

suite_needs = [supervisor, cmdline, suite_report, dependency('libcap'), cc.find_library('resolv')]
suite = declare_dependency(dependencies: suite_needs,
  link_with: static_library('suite', dependencies: suite_needs, sources: [
    embedded,
    'canary_files.c',
    'canary_host.c',
    'canary_network.c',
    'case_files.c',
    'case_steps.c',
    'expect.c',
    'inputs.c',
    'evaluate.c',
    'launch.c',
    'leaks.c',
    'load.c',
    'openings.c',
    'output.c',
    'pool.c',
    'reader.c',
    'test_host.c',
    'test_policy.c',
    'case_run.c',
    'case_record.c',
    'workdir.c',
  ]))

probe_sources = files('probe/files.c', 'probe/floods.c', 'probe/kernel.c', 'probe/main.c', 'probe/network.c',
  'probe/processes.c', 'probe/sessions.c')
