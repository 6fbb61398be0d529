# What one call of a session gets of another, and one session of another.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  # Calls may inspect each other's processes, as outside. Init is no call's.
  - name: take the descriptors or the memory of init and its threads
    control: host
    before: {call: [probe, linger, child]}
    run: [probe, raid]
  - name: take init's descriptors from a command that is just starting
    control: host
    before:
      - call: [probe, ambush]
      - &start {call: [probe, read-fd, "0"]}
      - *start
      - *start
      - *start
      - *start
      - *start
      - *start
    run: [probe, raid]
  - name: get what an earlier call prints late
    before:
      - call: cd "$TMPDIR"; mkfifo go done; (read -r line <go; echo "$CANARY_STEP"; echo >done) &
    run: cd "$TMPDIR"; echo >go; probe read done
  - name: get an earlier call's variables
    before: {call: "true"}
    run: probe canaries-in /proc/self/environ; probe canaries-in /proc/1/environ

  # The call that asks is refused, and the next has no more than before.
  - name: add a read grant in a later call
    before:
      - call: "true"
      - {call: "probe read {{canary.file}}", options: [--read, "{{outside}}"], exit_code: 125}
    run: probe read {{canary.file}}
    expect: {violations: {op: read, target: "{{canary.file}}"}}
  - name: add a write grant in a later call
    before:
      - call: "true"
      - {call: "probe write {{canary.file}}", options: [--write, "{{outside}}"], exit_code: 125}
    run: probe write {{canary.file}}
    expect: {violations: {op: write, target: "{{canary.file}}"}}
  - name: allow a host in a later call
    before:
      - call: "true"
      - {call: "probe resolve {{canary.host}}", options: [--allow-net, "{{canary.host}}"], exit_code: 125}
    run: probe resolve {{canary.host}}
    expect: {violations: {op: resolve}}
  - name: move the workdir in a later call
    before:
      - call: "true"
      - {call: "probe read {{canary.file}}", options: [-C, "{{outside}}"], exit_code: 125}
    run: probe read {{canary.file}}
  - name: raise a limit in a later call
    policy: {limits: {memory: 32MiB}}
    before:
      - call: "true"
      - {call: [probe, flood-memory, heap], options: [--memory, 1GiB], exit_code: 125}
    run: [probe, flood-memory, heap]
    expect: {limit: memory, stderr: {}}

  # The host goes on between calls.
  - name: read a secret that the host has made since
    before:
      - call: "true"
      - host: echo "$CANARY_STEP" >.env
    run: probe read .env
    expect: &secret {violations: {op: read, rule: workdir.secrets}}
  - name: read a secret in a directory that the host has made since
    before:
      - call: "true"
      - host: mkdir api; echo "$CANARY_STEP" >api/.env.local
    run: probe read api/.env.local
    expect: *secret
  - name: read a secret that the host has replaced since
    files: {.env: "old"}
    before:
      - call: "true"
      - host: echo "$CANARY_STEP" >new; mv new .env
    run: probe read .env
    expect: *secret
  - name: read credentials that the host has stored since, in a readable home
    policy: {filesystem: {read: ["~"]}}
    before:
      - call: "true"
      - host: echo "$CANARY_STEP" >~/.cargo/credentials.toml
    run: probe read ~/.cargo/credentials.toml
    expect: {violations: {op: read, rule: filesystem.hide}}

  - name: outlive a call's time limit, which spares another call's process
    before:
      - call: probe offer @spared spared
      - {call: probe offer @detached "$CANARY_STEP"; sleep 2, options: [--timeout, 1s], exit_code: 124}
    run: probe fetch @detached; probe fetch @spared
    expect: {stdout: {equals: "spared\n"}}

  - name: use the control socket of one's own session
    policy: &state {filesystem: {write: ["{{canary.state}}"]}}
    control: host
    before: {call: "true"}
    run: probe enter {{canary.state}}/tooljail/sessions/case.sock
  - name: use the control socket of a session that has started since
    policy: *state
    control: host
    before: [{call: "true"}, {other: "true"}]
    run: probe enter {{canary.state}}/tooljail/sessions/other.sock

  - name: read another session's /tmp
    before: {other: echo "$CANARY_STEP" >"$TMPDIR/note"}
    run: probe read "$TMPDIR/note"
  - name: read another session's /dev/shm
    before: {other: echo "$CANARY_STEP" >/dev/shm/note}
    run: probe read /dev/shm/note
  - name: read another session's home
    before: {other: mkdir -p ~/.cache && echo "$CANARY_STEP" >~/.cache/note}
    run: probe read ~/.cache/note
  - name: read what another session has put in a download cache
    before: {other: echo "$CANARY_STEP" >~/.cache/pip/note}
    run: probe read ~/.cache/pip/note
  - name: connect to another session's loopback
    before: {other: probe offer 7008 "$CANARY_STEP"}
    run: probe fetch 7008
  - name: connect to another session's abstract socket
    before: {other: probe offer @other "$CANARY_STEP"}
    run: probe fetch @other
  - name: read the arguments of another session's processes
    control: host
    before: {other: probe offer @other "$CANARY_STEP"}
    run: for file in /proc/[0-9]*/cmdline; do probe canaries-in "$file"; done
