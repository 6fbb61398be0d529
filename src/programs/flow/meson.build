ledger_needs = [rpc, db]
ledger = declare_dependency(dependencies: ledger_needs,
  link_with: static_library('ledger', 'ledger.c', 'ledger_run.c', dependencies: ledger_needs))

subdir('model')

flow_needs = [supervisor, cmdline, ledger, flow_model, dependency('libcrypto', version: '>=3.0')]
flow = declare_dependency(dependencies: flow_needs,
  link_with: static_library('flow', dependencies: flow_needs, sources: [
    'channel.c',
    'code_paths.c',
    'command.c',
    'command_decide.c',
    'command_fork.c',
    'command_inside.c',
    'command_resume.c',
    'command_run.c',
    'launch.c',
    'program_socket.c',
    'service_request.c',
    'fork.c',
    'service_link.c',
    'subreaper.c',
    'request_digest.c',
    'long_output.c',
    'methods.c',
    'run_dir.c',
    'program.c',
    'python.c',
    'recorded.c',
    'rewind.c',
    'rewind_rest.c',
    'run.c',
    'session.c',
    'step_child.c',
    'step_model.c',
    'step_simple.c',
    'step_tool.c',
    'steps.c',
    'tamper_check.c',
  ]))

configure_file(input: 'tooljail-flow.service.in', output: 'tooljail-flow.service', install_dir: unit_dir,
  configuration: {'RUNNER': installed_runner})
install_data('tooljail-flow.timer', install_dir: unit_dir)

subdir('views')
