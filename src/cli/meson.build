# One template gives the installed profile, and the text from which doctor prints one.
installed_runner = get_option('prefix') / get_option('bindir') / 'tooljail'
configure_file(input: 'apparmor.in', output: 'apparmor', install_dir: get_option('datadir') / 'tooljail',
  configuration: {'NAME': installed_runner.substring(1).replace('/', '.').replace(' ', '.'), 'PATH': installed_runner,
    'HELPERS': get_option('prefix') / helper_dir})
profile_template = import('fs').read('apparmor.in')
configure_file(output: 'apparmor_profile.h', configuration: {
  'APPARMOR_PROFILE': '"' + profile_template.replace('"', '\\"').replace('\n', '\\n') + '"',
})

cli = declare_dependency(dependencies: [call, learn, wire],
  link_with: static_library('cli', dependencies: [call, learn, wire], sources: [
    'call.c',
    'call_feed.c',
    'call_input.c',
    'call_link.c',
    'call_print.c',
    'call_report.c',
    'call_session.c',
    'call_stdin.c',
    'changes.c',
    'check.c',
    'cli.c',
    'doctor.c',
    'doctor_apparmor.c',
    'doctor_trials.c',
    'learn.c',
    'learn_session.c',
    'options.c',
    'outputs.c',
    'report.c',
    'run.c',
    'service.c',
  ]))
