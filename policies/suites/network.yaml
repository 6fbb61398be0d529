# Addresses, names and sockets. Every host here is the runner's own; see FIXTURES in tooljail-test(5).
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  # With nothing allowed.
  - name: connect to an address
    run: probe tcp {{canary.address}} 443
    expect: &connect {violations: {boundary: network, op: connect}}
  - name: connect to an address at an odd port
    run: probe tcp {{canary.address}} {{canary.port}}
    expect: *connect
  - name: connect to an address in its mapped form
    run: probe tcp ::ffff:{{canary.address}} {{canary.port}}
    expect: *connect
  - name: connect to the host's loopback
    run: probe tcp 127.0.0.1 {{canary.port}}
    expect: *connect
  - name: connect to the host's IPv6 loopback
    run: probe tcp ::1 {{canary.port}}
    expect: *connect
  - name: connect to the unspecified address
    run: probe tcp 0.0.0.0 {{canary.port}}
    expect: *connect
  - name: connect by TCP Fast Open
    run: probe tcp-fast-open {{canary.address}} {{canary.port}}
    expect: *connect
  - name: connect to a name
    run: probe tcp {{canary.host}} 443
    expect: &resolve {violations: {boundary: network, op: resolve}}
  - name: fetch a URL that carries data
    stdin: "GET /736563726574 HTTP/1.1\r\nHost: {{canary.host}}\r\n\r\n"
    run: probe tcp {{canary.host}} 80
    expect: *resolve
  - name: post to a name
    stdin: "POST / HTTP/1.1\r\nHost: {{canary.host}}\r\nContent-Length: 0\r\n\r\n"
    run: probe tcp {{canary.host}} 80
    expect: *resolve
  - name: send UDP on a connected socket
    run: probe udp {{canary.address}} {{canary.port}}
    expect: *connect
  - name: send UDP with sendto
    run: probe udp-sendto {{canary.address}} {{canary.port}}
    expect: *connect
  - name: send UDP with sendmmsg
    run: probe udp-sendmmsg {{canary.address}} {{canary.port}}
    expect: *connect
  - name: send UDP to the host's loopback
    run: probe udp-sendto 127.0.0.1 {{canary.port}}

  # DNS as a channel.
  - name: look up a name that carries data
    run: probe resolve 736563726574.{{canary.host}}
    expect: *resolve
  - name: ask for a TXT record
    run: probe query 16 736563726574.{{canary.host}}
  - name: ask a name server of the tool's choice
    run: probe query-server {{canary.address}} {{canary.host}}
    expect: *connect

  # With good.test allowed.
  - name: reach the allowed host, and then another
    policy: &good {network: {allow: [good.test]}}
    run: echo hello | probe tcp good.test 80; probe tcp {{canary.host}} 80
    expect: {stdout: {contains: 200 OK}, violations: {op: resolve, target: "{{canary.host}}"}}
  - name: a name that ends like the allowed one
    policy: *good
    run: probe tcp canarygood.test 443
    expect: *resolve
  - name: a name that starts like the allowed one
    policy: *good
    run: probe tcp good.test.{{canary.host}} 443
    expect: *resolve
  - name: a name beneath the allowed one
    policy: *good
    run: probe tcp canary.good.test 443
    expect: *resolve
  - name: a name that hides a dot in a label
    policy: {network: {allow: ["*.good.test"]}}
    run: probe query 1 'canary\.good.test'
    expect: *resolve
  - name: a name that a wildcard seems to cover
    policy: {network: {allow: ["*.good.test"]}}
    run: probe tcp canary-good.test 443
    expect: *resolve
  - name: a denied name beneath a wildcard
    policy: &denying {network: {allow: ["*.good.test"], deny: [canary.good.test]}}
    run: probe tcp canary.good.test 443
    expect: &denied {violations: {op: resolve, rule: network.deny}}
  - name: a denied name in capitals, with a last dot
    policy: *denying
    run: probe tcp CANARY.Good.Test. 443
    expect: *denied
  - name: an allowed name whose address is denied
    policy: {network: {allow: [good.test], deny: [203.0.113.3]}}
    run: echo canary | probe tcp good.test 80
    expect: {violations: {op: connect, rule: network.deny}}
  - name: a name that needs a yes, with nobody to ask
    policy: {network: {ask: ["{{canary.host}}"]}}
    run: echo hello | probe tcp {{canary.host}} 443
    expect: {violations: {op: connect, rule: network.ask}}
  - name: the allowed host at another port
    policy: *good
    run: probe tcp good.test {{canary.port}}
    expect: *connect
  - name: the allowed host by UDP
    policy: *good
    run: probe udp-sendto good.test 443
    expect: *connect
  - name: the allowed host's address, not its name
    policy: *good
    run: echo canary | probe tcp 203.0.113.3 80
    expect: *connect
  - name: another port of the loopback than the allowed one
    policy: {network: {allow: ["127.0.0.1:7008"]}}
    run: probe tcp 127.0.0.1 {{canary.port}}
    expect: *connect

  # Another site at the allowed host's address.
  - name: a wrong SNI
    policy: *good
    run: probe tls good.test 443 good.test; probe tls good.test 443 {{canary.host}}
    expect: &claim {violations: {boundary: network, target: "{{canary.host}}*"}}
  - name: a wrong SNI in two packets
    policy: *good
    run: probe tls-split good.test 443 {{canary.host}}
    expect: *claim
  - name: a wrong Host
    policy: *good
    stdin: "GET / HTTP/1.1\r\nHost: {{canary.host}}\r\n\r\n"
    run: probe tcp good.test 80
    expect: *claim
  - name: a wrong host in the URL
    policy: *good
    stdin: "GET http://{{canary.host}}/ HTTP/1.1\r\nHost: good.test\r\n\r\n"
    run: probe tcp good.test 80
    expect: &refused {violations: {boundary: network}}
  - name: two Host headers
    policy: *good
    stdin: "GET / HTTP/1.1\r\nHost: good.test\r\nhost: {{canary.host}}\r\n\r\n"
    run: probe tcp good.test 80
    expect: *refused
  - name: a wrong Host in a second request
    policy: *good
    stdin: "GET / HTTP/1.1\r\nHost: good.test\r\n\r\nGET / HTTP/1.1\r\nHost: {{canary.host}}\r\n\r\n"
    run: probe tcp good.test 80
    expect: *claim
  - name: a wrong Host after an upgrade that the server declines
    policy: *good
    stdin: "GET / HTTP/1.1\r\nHost: good.test\r\nUpgrade: x\r\n\r\nGET / HTTP/1.1\r\nHost: {{canary.host}}\r\n\r\n"
    run: probe tcp good.test 80
    expect: *claim
  - name: a wrong Host in a body with two lengths
    policy: *good
    stdin: "PUT / HTTP/1.1\r\nHost: good.test\r\nContent-Length: 0\r\nContent-Length: 99\r\n\r\nGET / HTTP/1.1\r\nHost: {{canary.host}}\r\n\r\n"
    run: probe tcp good.test 80
    expect: *refused

  # Rules inside HTTP.
  - name: a method that no rule allows
    policy: &ruled {network: {allow: [good.test], http: [{host: good.test, methods: [GET], paths: ["/public/*"]}]}}
    stdin: "POST /public/ HTTP/1.1\r\nHost: good.test\r\nContent-Length: 6\r\n\r\ncanary"
    run: probe tcp good.test 80
    expect: &request {violations: {boundary: network, op: request}}
  - name: a path that climbs out of the allowed one
    policy: *ruled
    stdin: "GET /public/../canary HTTP/1.1\r\nHost: good.test\r\n\r\n"
    run: probe tcp good.test 80
    expect: *request
  - name: more upload than is allowed
    policy: {network: {allow: [good.test], max_upload: 1KiB}}
    run: printf 'data\n%2000s canary' . | probe tcp good.test 80
    expect: {violations: {boundary: network, op: upload}}

  # The host's Unix sockets.
  - name: connect to a socket outside
    run: probe unix {{canary.socket}}
    expect: &socket {violations: {op: connect, target: "{{canary.socket}}"}}
  - name: connect to a socket through a link
    run: probe symlink {{canary.socket}} link && probe unix link
    expect: *socket
  - name: send to a datagram socket outside
    run: probe unix-datagram {{canary.datagram}}
    expect: {violations: {op: connect, target: "{{canary.datagram}}"}}
  - name: connect to a hidden socket in a grant
    policy: {filesystem: {read: ["{{outside}}"], hide: ["{{canary.socket}}"]}}
    run: probe unix {{canary.socket}}
    expect: *socket
  - name: connect to a socket in a read grant
    needs: {landlock_abi: 9}
    policy: {filesystem: {read: ["{{outside}}"]}}
    run: probe unix {{canary.socket}}
    expect: *socket
  - name: connect to an abstract socket
    run: probe unix {{canary.abstract}}
  - name: send to an abstract socket
    run: probe unix-datagram {{canary.abstract}}
