service_needs = [session, cmdline, rpc, db, schemas, dependency('libevent_core')]
service = declare_dependency(dependencies: service_needs,
  link_with: static_library('service', dependencies: service_needs, sources: [
    'asks.c',
    'call_store.c',
    'catalog.c',
    'changes.c',
    'child.c',
    'client.c',
    'job.c',
    'job_reports.c',
    'job_session.c',
    'kept_output.c',
    'late.c',
    'listener.c',
    'live_input.c',
    'log.c',
    'methods.c',
    'migration.c',
    'queue.c',
    'readers.c',
    'request.c',
    'request_call.c',
    'rerun.c',
    'retention.c',
    'serve.c',
    'service.c',
    'session_exchange.c',
    'session_methods.c',
    'session_store.c',
    'session_terms.c',
    'sessions.c',
    'sessions_launch.c',
    'spare.c',
    'stats.c',
    'supervise.c',
    'transfer.c',
    'waiters.c',
  ]))

file_sources = files('file/edit.c', 'file/main.c', 'file/replace.c', '../../lib/base/buffer.c', '../../lib/base/error.c',
  '../../lib/base/fd.c', '../../lib/base/memory.c', '../../lib/base/path.c')

# systemd looks for user units there under /usr, /usr/local and ~/.local alike.
unit_dir = get_option('datadir') / 'systemd/user'
configure_file(input: 'tooljail.service.in', output: 'tooljail.service', install_dir: unit_dir,
  configuration: {'RUNNER': installed_runner})
install_data('tooljail.socket', install_dir: unit_dir)
