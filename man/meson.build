pages = [
  'tooljail.1',
  'tooljail-architecture.7',
  'tooljail-clients.7',
  'tooljail-flow.1',
  'tooljail-http.7',
  'tooljail-javascript.7',
  'tooljail-mcp.1',
  'tooljail-performance.7',
  'tooljail-policy.5',
  'tooljail-protocol.7',
  'tooljail-python.7',
  'tooljail-result.5',
  'tooljail-security.7',
  'tooljail-sessions.7',
  'tooljail-staging.7',
  'tooljail-test.5',
  'tooljail-tutorial.7',
  'tooljail-upgrading.7',
  'tooljail-workers.7',
]

scdoc = find_program('scdoc')
foreach page : pages
  custom_target(page, input: page + '.scd', output: page, command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
