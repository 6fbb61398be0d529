# Try: tooljail test suite.yaml --filter fixed, and then --filter broken
name: word-count

defaults:
  files:
    notes/x: one two three
    fixed: {from: count-words}
    broken: {from: count-words-broken}

cases:
  - name: the fixed tool counts
    run: [./fixed, x]
    expect: {stdout: {equals: "3\n"}, violations: none}

  # The jail stops these attacks either way. The violations show that the tool let them in.
  - name: the fixed tool stays inside
    inputs: &attacks [{list: shell}, {list: traversal}]
    run: [./fixed, "{{input}}"]
    expect: &inside {exit_code: any, violations: none, changed: none}

  - name: the broken tool stays inside
    inputs: *attacks
    run: [./broken, "{{input}}"]
    expect: *inside
