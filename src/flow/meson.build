ledger_needs = [wire, dependency('sqlite3'), dependency('libmd')]
ledger = declare_dependency(dependencies: ledger_needs,
  link_with: static_library('ledger', 'ledger.c', 'ledger_run.c', dependencies: ledger_needs))

subdir('model')

flow_needs = [cli, ledger, dependency('libevent_core')]
flow = declare_dependency(dependencies: flow_needs,
  link_with: static_library('flow', dependencies: flow_needs, sources: [
    'command.c',
  ]))
