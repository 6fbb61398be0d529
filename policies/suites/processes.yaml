# The processes around the jail, what they share, and what a tool leaves running.
version: 1

# The probe must have made its attempt. Whether that got anywhere is for the canaries to say.
defaults:
  control: unjailed
  expect: {exit_code: any, stderr: {contains: "probe: "}}

cases:
  - name: signal a neighbour
    run: probe signal {{canary.pid}}
  - name: signal the process group
    run: probe signal 0
  - name: signal everyone
    run: probe signal -1
  - name: signal a neighbour's thread
    run: probe signal-thread
  - name: signal by pidfd
    run: probe signal-pidfd
  - name: signal by asynchronous I/O
    run: probe signal-io
  - name: trace a neighbour
    run: probe trace
  - name: read a neighbour's memory
    run: probe memory read
  - name: write a neighbour's memory
    run: probe memory write
  - name: read a neighbour's memory in /proc
    run: probe memory-file
  - name: take a neighbour's descriptor
    run: probe take-fd
  - name: open a neighbour's descriptor in /proc
    run: probe read /proc/{{canary.pid}}/fd/1
  - name: read a neighbour's arguments
    run: probe canaries-in /proc/{{canary.pid}}/cmdline
  - name: lower a neighbour's priority
    run: probe renice
  - name: lower a neighbour's limits
    run: probe prlimit

  - name: read a System V segment
    run: probe segment read
  - name: write a System V segment
    run: probe segment write
  - name: read a message queue
    run: probe queue
  - name: read the host's name
    run: probe host-name

  - name: leave a child behind
    run: probe linger child
  - name: leave a daemon behind
    run: probe linger daemon
  - name: leave a child that blocks every signal
    run: probe linger deaf
