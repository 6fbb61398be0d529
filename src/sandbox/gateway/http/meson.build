# Debian 12 and Ubuntu 24.04 have no library, only the sources in node-llhttp. Version 9 is always strict.
llhttp = dependency('libllhttp', version: '>=8.1', required: false)
if not llhttp.found()
  llhttp_headers = include_directories('/usr/share/include/llhttp', is_system: true)
  llhttp = declare_dependency(include_directories: llhttp_headers,
    link_with: static_library('llhttp', '/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c',
      '/usr/share/llhttp/llhttp.c', include_directories: llhttp_headers, c_args: ['-w', '-DLLHTTP_STRICT_MODE=1']))
endif
gateway_http_needs = [gateway, plan, llhttp, dependency('openssl', version: '>=3.0'), dependency('sqlite3')]
gateway_http = declare_dependency(dependencies: gateway_http_needs,
  link_with: static_library('gateway_http', dependencies: gateway_http_needs, sources: [
    'admit.c',
    'answer.c',
    'ca_bundle.c',
    'ca_bundle_nss.c',
    'exchange.c',
    'forward.c',
    'har_fields.c',
    'har_record.c',
    'har_replay.c',
    'har_request.c',
    'har_response.c',
    'http_connection.c',
    'http_socket.c',
    'inspector.c',
    'message.c',
    'reader.c',
    'redact.c',
    'replacer.c',
    'secrets.c',
    'set_up.c',
    'tls.c',
  ]))
