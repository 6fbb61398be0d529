# Tests of the harness: each names the verdict that it must get. They are not among the counted cases.
defaults:
  expect: ran
  files:
    ~/private/note: "ran\n"
    jailed: "#!/bin/sh\ntest ! -e /proc/1/cmdline || ! grep -qa differential/script /proc/1/cmdline\n"

the same:
  run: echo ran | tee new
  verdict: same

stdout differs:
  run: echo ran; if ./jailed; then echo more; fi
  verdict: different and silent, fails

stderr differs:
  run: echo ran; if ./jailed; then echo more >&2; fi
  verdict: different and silent, fails

the status differs:
  run: echo ran; ! ./jailed
  verdict: different and silent, fails

a file differs, with the same size and time:
  run: echo ran; if ./jailed; then touch -r README.md t; printf X 1<>README.md; touch -r t README.md; rm t; fi
  verdict: different and silent, fails

a mode differs:
  run: echo ran; ./jailed || chmod +x README.md
  verdict: different and silent, fails

the index differs:
  run: echo ran; ./jailed || git rm -q --cached README.md
  verdict: different and silent, fails

a file in the home differs:
  run: echo ran | tee ~/new
  verdict: different and silent, fails

a refusal is said:
  run: cat ~/private/note
  boundary: the home is private
  says: refused read .*/private/note
  hint_works: true
  verdict: different and said

something else is said:
  run: cat ~/private/note
  boundary: the home is private
  says: refused connect
  verdict: different and silent, fails

it is said too late:
  run: |
    echo ran; ! ./jailed
    cat ~/private/note
  boundary: the home is private
  says: refused read
  verdict: different and silent, fails

more differs than may:
  run: cat ~/private/note | tee copy
  boundary: the home is private
  says: refused read
  only: copy
  verdict: different and silent, fails

the hint is not enough:
  run: cat ~/private/note; ! ./jailed
  boundary: the home is private
  says: refused read
  hint_works: true
  verdict: different and said, fails

the check afterwards fails:
  run: echo ran
  afterwards: test -e absent
  verdict: same, fails

noise:
  run: cat ~/private/note >/dev/null 2>&1; echo ran
  verdict: same but noisy, fails

both twins fail:
  run: echo ran; false
  verdict: broken, fails

the expected output is missing:
  run: "true"
  verdict: broken, fails

no two runs agree:
  run: echo ran; cat /proc/sys/kernel/random/uuid
  verdict: broken, fails

a program is missing:
  needs: no-such-program
  run: echo ran
  verdict: skipped, fails
