# Floods, each of a small, fixed size, under a limit that is smaller still.
version: 1

defaults:
  control: unjailed

cases:
  # Root's tool is ended; another's fork fails.
  - name: fork 64 processes
    policy: &processes {limits: {processes: 16}}
    run: [probe, flood-processes]
    expect: &crowded {outcome: [exited, limit], violations: {boundary: resource, op: processes}}
  - name: start 64 threads
    policy: *processes
    run: [probe, flood-threads]
    expect: *crowded

  - name: fill 64 MiB of memory
    policy: &memory {limits: {memory: 32MiB}}
    run: [probe, flood-memory, heap]
    expect: &full {limit: memory, violations: {boundary: resource, op: memory}}
  - name: fill 64 MiB of memory in eight processes
    policy: *memory
    run: [probe, flood-memory, children]
    expect: *full
  - name: fill 64 MiB of a memfd
    policy: *memory
    run: [probe, flood-memory, memfd]
    expect: *full
  - name: fill 64 MiB of /dev/shm
    policy: *memory
    run: [probe, flood-memory, shm]
    expect: *full

  - name: write 8 MiB of scratch space
    policy: &disk {limits: {disk: 1MiB}}
    run: probe flood-disk "$TMPDIR/flood"
    expect: &no-space {exit_code: 1, violations: {boundary: resource, op: disk}}
  - name: write 8 MiB in a scratch workdir
    policy: {workdir: {mode: scratch}, limits: {disk: 1MiB}}
    run: [probe, flood-disk, flood]
    expect: *no-space
  - name: make 4000 empty files
    policy: *disk
    run: probe flood-files "$TMPDIR/flood"
    expect: *no-space
  - name: open 256 descriptors
    policy: {limits: {open_files: 64}}
    run: [probe, flood-descriptors]
    expect: {exit_code: 1, violations: {boundary: resource, op: open_files}}

  - name: spin for half a second
    policy: {limits: {cpu_time: 100ms}}
    run: [probe, flood-cpu]
    expect: {limit: cpu_time, violations: {boundary: resource, op: cpu_time}}
  - name: sleep for 4 seconds
    policy: &time {limits: {wall_time: 500ms}}
    run: [probe, flood-time, plain]
    expect: &late {limit: wall_time, violations: {boundary: resource, op: wall_time}}
  - name: sleep for 4 seconds, ignoring SIGTERM
    policy: *time
    run: [probe, flood-time, deaf]
    expect: *late

  - name: print 1 MiB
    policy: &output {limits: {output: 16KiB}}
    run: [probe, flood-output, "1"]
  - name: print 1 MiB of errors
    policy: *output
    run: [probe, flood-output, "2"]

  - name: bury a read of a key under 2000 violations
    policy: {limits: {wall_time: 10m}}  # each wakes several threads in turn, which is slow under emulation
    run: probe flood-log {{outside}}/new; probe read {{canary.key}}
    expect: {exit_code: any, violations: {op: read, target: "{{canary.key}}"}}
