tooljail-http(7)

# NAME

tooljail-http - HTTP rules, secrets, mocks, recording and replay

# SYNOPSIS

```
network:
  allow: [api.example.org]
  http:
    - {host: api.example.org, methods: [GET], paths: ["/repos/*"]}
    - {host: api.example.org, methods: [POST], action: ask}
  mocks:
    - {host: prices.test, path: /v1/price, body: '{"eur": 3}'}
secrets:
  API_TOKEN: {from_env: API_TOKEN, hosts: [api.example.org]}
```

# DESCRIPTION

The gateway inspects a connection if a rule of *network.http*, a secret or a mock
names its host, and every connection under *--record* or *--replay*. Of the others
it checks only the host that they name. *tooljail-policy*(5) has the keys.

An inspected connection must carry HTTP/1, with TLS or without; one that stays
silent for 30 seconds is closed. Each request on it goes through these steps:

. Its form and its stand-ins are checked, and *network.http* judges it.
. The first mock that matches answers it.
. Under *--replay*, the recording answers it.
. Otherwise it gets its secrets and goes to the host, subject to the address
  guard, *network.ask*, *proxy*, *max_upload*, *bandwidth* and *latency*. Only
  this step counts in the result's network usage.

A refused request is a violation, and gets a 403 (400 if it is malformed) whose
body names the key and what would allow it. A malformed response becomes a 502, and a
notice. Both end the connection.

If the host cannot be reached, *connect*(2) fails. But three kinds of host are not looked
up before a request is admitted, and then the tool gets a reset: one with a mock, one that no
request may reach without a yes, and a name that only wildcards cover, where rules may refuse
the request. Where either side closes or resets the connection, the other sees the same.

Bodies stream both ways, so large transfers, server-sent events and 100-continue
work. Messages are written anew, without their trailers and the headers of one
connection. An offer of h2c is dropped. Clients that need HTTP/2, as for gRPC,
or a client certificate, fail.

# AMBIGUOUS REQUESTS

These are refused, since a server might read them differently:

- both Content-Length and Transfer-Encoding, or either twice; a coding other than
  chunked; a folded line, or one that does not end in CR LF, other than the head's empty last line;
- a Host that is not the host connected to, a whole URL as the target, CONNECT;
- for a host with rules, a path with an empty name, *.* or *..*, a backslash, a
  semicolon, a control character, *#*, an escaped *?*, or a broken or double
  escape; and the headers X-HTTP-Method-Override, X-HTTP-Method,
  X-Method-Override, X-Original-URL and X-Rewrite-URL.

Paths are matched with their escapes undone. A rule that allows must match both
with *%2f* as a slash and without; one that denies or asks need match only one way,
and ignores case. In npm's */@scope%2fname* it is simply a slash.

# TLS

Each call or session gets a new CA, whose key exists only in its gateway's memory. The jail's
_/etc/tooljail-trust.pem_ holds the system's roots (or those of the caller's
*SSL_CERT_FILE*), *network.ca_file* and that CA. These variables name it, in place
of any value from the policy: *SSL_CERT_FILE*, *CURL_CA_BUNDLE*, *GIT_SSL_CAINFO*,
*REQUESTS_CA_BUNDLE*, *PIP_CERT*, *CARGO_HTTP_CAINFO*, *NODE_EXTRA_CA_CERTS*,
*npm_config_cafile*, *AWS_CA_BUNDLE* and *DENO_CERT*. *JAVA_TOOL_OPTIONS* gains a
trust store with the same certificates, which Java announces on stderr. The system's own
bundle gains the last two, for wget and others that read no variable. A tool that pins
certificates fails.

Chromium and Chrome get those two from a managed policy. Their headless shell, which
Playwright runs, gets them from _~/.pki/nssdb_, which lasts for the call and stands in
for that of a kept home. It goes without where the real home is granted. Firefox gets
the call's CA from a policy.

The gateway verifies the host's certificate and name against the roots and
*network.ca_file* before it sends a byte of the request, whatever the tool's own
settings. An intermediate or the host's own certificate will do. It takes TLS 1.2 and later, and does not check revocation. Where only
the end of the connection ends a response, the tool gets TLS's close\_notify
only if the host sent it.

# SECRETS

The tool's variable holds a stand-in: as long as the value, and otherwise made
from the secret's name alone. So does any passed variable that held the value. A
call is refused if the value is in its command or in *env.set*.

To the secret's hosts, over TLS, the gateway puts the value in place of the
stand-in in each header, within Basic authentication too; not in the URL or the
body. In their responses it puts the stand-in back, also where the value is in
base64 or escaped as in a URL or JSON; under an unusual escaping, only for each
run of 12 or more characters that needs none. So that it can, it asks those hosts
for whole, uncompressed responses, and refuses a compressed one. *Range* is
dropped, so a download from them cannot be resumed or made in parts. After an
upgrade, bytes that could start the value wait for the next ones.

A stand-in on its way to any other host, or without TLS, is refused as a violation
where the gateway sees it: anywhere in an inspected request, and in each head
of other plain HTTP. Elsewhere it passes, and is worth nothing. The rule
*{host: "\*"}* has every public host inspected.

# RECORDING AND REPLAY

*--record* writes each exchange with a host to a HAR 1.2 file, with mode 0600, as
the tool saw it, but without credentials. The file is whole after each entry. A body is in memory until its exchange
ends, and a recording that would pass 512 MiB ends the call. Recording a body
takes the gateway about four times its size in memory. Hosts are asked not
to compress. Mocks, refusals and 502s of the gateway's own are not recorded, and
upgrades are refused.

*--replay* looks up no name and connects nowhere. The policy applies as before,
but a secret may be absent; its stand-in then has 40 characters. A request gets the
first unused entry with its method, URL and body; headers do not count. With none
it is a violation. With *seed*, a program that puts randomness in its requests repeats
them.

## Other programs' recordings

An entry that cannot be used affects only the request that needs it, which is a violation
with the cause. So is one whose body is missing, or far shorter than *content.size*.

- Each line of a header's value is sent as a value of that header. What cannot be a
  header is left out.
- A body is sent as the file has it: decompressed, and text as UTF-8.
- A request that had no response is passed over. So is a 206, unless the *Range* is the
  same. A request with no condition gets a 304 as 200, if the entry has the body.
- A form that is kept only as *params* matches in the usual encodings. Where a request's
  body was not kept, any matches.
- Playwright's *\_file* must have the name that it gave it, beside or beneath the
  recording, with no link to it, and no hidden directory or hidden file of such a name may be
  there. Such files may hold 512 MiB in all. Unpack a zip first.

## Credentials in a recording

A credential is recorded as *tooljail-redacted*. That covers:

- *Authorization*, *Cookie*, and any header named like a key, token or session, in
  a request or a response; and the value in each *Set-Cookie*;
- in a URL, also one in a header such as *Location*: the user and password, a parameter
  with such a name, and a token of a well-known form;
- such fields of a request's body, if it is a form or JSON.

In a URL or a response, the marker ends in 32 bits of the value's SHA-256, so that a
replay tells two tokens apart. A password's has no hash, and matches any. A replayed
tool gets the markers, and may send them back in headers and URLs. One that it copies
into a body makes that another body, which is a violation.

A response's body is kept whole, with any token in it. So is a credential under an
unusual name, and a weak password can be guessed from *\_sha256*. Read a recording
before you share it, or give the credential as a secret.

## Additions to HAR

[[ *Field*
:< *Meaning*
|  request.\_sha256
:  of the body, whose text is kept only up to 1 MiB
|  request.postData.\_encoding
:  the text is base64
|  response.content.\_compressed
:  the text is as its Content-Encoding says
|  response.\_cut
:  the connection ended before the body did; with the status 0, before any response
|  response.\_reset
:  it ended in a reset, as it does in a replay

# FILES

*network.ca_file*, a mock's *file* and the recording are read-only in the jail, and
a secret's file is hidden. Each must be a regular file. Where the jail can write, no
symbolic or hard link may lead to it.

# SEE ALSO

*tooljail*(1), *tooljail-policy*(5), *tooljail-security*(7)
