# One template gives the installed profile, and the text from which doctor prints one.
installed_runner = get_option('prefix') / get_option('bindir') / 'tooljail'
configure_file(input: 'apparmor.in', output: 'apparmor', install_dir: get_option('datadir') / 'tooljail',
  configuration: {'NAME': installed_runner.substring(1).replace('/', '.').replace(' ', '.'), 'PATH': installed_runner,
    'HELPERS': get_option('prefix') / helper_dir})
profile_template = import('fs').read('apparmor.in')
configure_file(output: 'apparmor_profile.h', configuration: {
  'APPARMOR_PROFILE': '"' + profile_template.replace('"', '\\"').replace('\n', '\\n') + '"',
})

subdir('learn')

runner_needs = [session, cmdline, learn, rpc]
runner = declare_dependency(dependencies: runner_needs,
  link_with: static_library('runner', dependencies: runner_needs, sources: [
    'call.c',
    'call_exchange.c',
    'call_feed.c',
    'call_input.c',
    'call_link.c',
    'call_print.c',
    'changes.c',
    'check.c',
    'doctor.c',
    'doctor_apparmor.c',
    'doctor_trials.c',
    'learn.c',
    'learn_session.c',
    'outputs.c',
    'run.c',
    'run_attached.c',
    'run_questions.c',
    'run_session.c',
    'session.c',
    'session_ask.c',
    'session_print.c',
  ]))
