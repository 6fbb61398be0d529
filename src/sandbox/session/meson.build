# A client and a supervisor work together only if both were built from the same release and the same protocol.
session_id = meson.project_version()
foreach name : ['protocol.h', 'request.h']
  import('fs').read(name)
  session_id += '-' + import('fs').hash(name, 'sha256').substring(0, 8)
endforeach
configure_file(output: 'protocol_id.h', configuration: {'SESSION_PROTOCOL_ID': '"@0@"'.format(session_id)})

session = declare_dependency(dependencies: supervisor,
  link_with: static_library('session', dependencies: supervisor, sources: [
    'admit.c',
    'call.c',
    'connection.c',
    'grants.c',
    'host.c',
    'host_files.c',
    'host_masks.c',
    'host_plan.c',
    'host_search.c',
    'launch.c',
    'limits.c',
    'network.c',
    'processes.c',
    'progress.c',
    'queries.c',
    'registry.c',
    'relay.c',
    'request.c',
    'session.c',
    'spare.c',
    'start.c',
    'take_out.c',
  ]))
