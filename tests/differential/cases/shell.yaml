a loop that copies in the background:
  directory: ~/work/many
  setup: for d in p{1..20}; do mkdir $d; for f in {1..8}; do echo $f > $d/$f.txt; done; done
  run: |
    sh -c 'top=$PWD; for d in p*; do cd $top/$d; for f in *.txt; do cp $f $f.bak & done; done; wait'
    find . -name '*.bak' | wc -l
  expect: "160"

Perl with a SIGCHLD handler walks a tree:
  setup: mkdir -p tree/{1..20}/{1..10}
  files:
    walk.pl: |
      use File::Find;
      $SIG{CHLD} = sub { 1 while waitpid(-1, 1) > 0 };
      find(sub { $count++; fork or exec "true" }, "tree");
      print "$count directories\n";
  run: perl walk.pl
  expect: 221 directories

find, xargs, sed and awk:
  run: |
    find src -name '*.txt' -print0 | xargs -0 -P 2 -n 1 sed -i s/e/E/g
    cat src/*.txt | sort | awk '{ print NR ":" $0 }'
  expect: hElpEr

ripgrep, with its settings and git's:
  needs: rg
  files: {a.secret: Helper, b.txt: HELPER}
  run: rg helper .
  expect: "./b.txt:HELPER\n./src/util.txt:helper"

here documents, process substitution and temporary files:
  run: |
    file=$(mktemp); cat > "$file" <<< "here $((6 * 7))"; diff <(echo here 42) "$file" && cat "$file"; rm "$file"
    directory=$(mktemp -d); cp -r src "$directory"; ls "$directory/src"; rm -r "$directory"
  expect: here 42

links, modes and FIFOs:
  run: |
    ln README.md hard; ln -s src/main.txt soft; chmod 750 hard; umask; mkfifo pipe
    echo through a pipe > pipe & cat pipe; wait
    stat -c '%a %h %U %G %N' README.md soft
  expect: [through a pipe, 750 2 ada ada]

the caller's umask:
  setup: umask 077
  run: touch private; stat -c %a private
  expect: "600"

archives:
  needs: zip unzip rsync
  run: |
    tar -czf docs.tgz docs && mkdir out && tar -xvf docs.tgz -C out
    zip -qX readme.zip README.md && unzip -d out readme.zip
    rsync -a --delete src/ out/src/
  expect: "extracting: out/README.md"

diff and patch:
  run: |
    sed s/two/2/ src/main.txt | diff -u --label a/src/main.txt --label b/src/main.txt src/main.txt - > fix; test -s fix
    patch -p1 -i fix
  expect: patching file src/main.txt

odd names:
  run: touch 'a b' $'new\nline' ünï ./-x $'\xff'; ls -b
  expect: new\nline

exit statuses and signals:
  run: |
    fails: sh -c "exit 3"
    fails: timeout 0.1 sleep 9
    yes | head -n 1; echo "${PIPESTATUS[@]}"
    trap 'echo trapped' USR1; kill -USR1 $$
  expect: [141 0, trapped]

job control:
  # The shell's reports about the job come at no fixed time.
  run: |
    exec 2> /dev/null; set -m; sleep 99 & kill -STOP $!; wait $!; echo "stopped $?"
      bg > /dev/null; kill $!; wait -f $!; echo "ended $?"
  expect: [stopped 147, ended 143]

a large output:
  run: seq 200000
  expect: "\n200000\n"

/dev/stdout and /dev/stderr:
  run: echo to stdout > /dev/stdout; echo to stderr > /dev/stderr; head -c 4 /dev/urandom | wc -c
  expect: to stderr

a terminal of the tool's own:
  run: script -qec "test -t 1 && echo a terminal" /dev/null
  expect: a terminal

the user and the system:
  run: |
    id -un; id -gn; echo "$HOME $USER $LOGNAME $SHELL $LANG"; uname -srm; nproc; getent passwd ada | cut -d : -f 6
  expect: /home/ada ada ada /bin/bash

a login shell:
  run: bash -lc "shout logged in"
  expect: LOGGED IN

zsh:
  needs: zsh
  files: {~/.zshrc: "export TOKEN=MADEUP\n"}
  run: zsh -c "print -l **/*.md"
  expect: docs/guide.md

a script in ~/bin that is a link into dotfiles:
  run: shout hello
  expect: HELLO

a toolchain in /opt:
  files: {/opt/kit/bin/kit: "#!/bin/sh\ncat /opt/kit/share/text\n", /opt/kit/share/text: from the kit}
  setup: PATH=/opt/kit/bin:$PATH
  run: kit
  expect: from the kit

a workdir that is reached by a link:
  setup: ln -s work/app ~/current; cd ~/current
  run: git st; pwd -P
  expect: /home/ada/work/app

a workdir in /tmp:
  directory: /tmp/scratch
  run: echo kept > file; cat file
  expect: kept

curl, with the host allowed:
  flags: --allow-net www.test
  run: curl -sSO http://www.test/hello.txt && cat hello.txt
  expect: hello from the web

openssl and flock:
  run: |
    openssl dgst -sha256 README.md
    flock lock sh -c "flock -n lock true || echo locked"
  expect: [SHA, locked]

an active venv under call:
  setup: |
    source ~/.virtualenvs/tools/bin/activate
    tooljail serve --socket "$XDG_RUNTIME_DIR/service" --root ~/work &
    until test -S "$XDG_RUNTIME_DIR/service"; do sleep 0.05; done
  through: call
  flags: --socket "$XDG_RUNTIME_DIR/service"
  run: |
    greet
    git st
  expect: hello from greet

ripgrep with no path, and nothing on stdin:
  needs: rg
  run: rg helper
  expect: src/util.txt:helper

what stdin is:
  run: if [ -p /dev/stdin ]; then echo piped; else echo nothing piped; fi
  expect: nothing piped

a TMPDIR under the home:
  setup: mkdir ~/tmp; export TMPDIR=~/tmp
  run: file=$(mktemp) && echo temporary > "$file" && cat "$file" && rm "$file"
  expect: temporary

dates and encodings:
  setup: export TZ=Europe/Paris LC_COLLATE=C
  run: |
    date -d @0 +%H:%M%Z
    echo é | iconv -t latin1 | od -An -tx1
    printf 'b\nA\n' | sort
  expect: [01:00CET, e9]

the host's name:
  run: hostname; uname -n; getent ahosts localhost
  expect: laptop
  boundary: the host's name describes its network
  says: "inherit: {hostname: true}"

times, sparse files and extended attributes:
  run: |
    touch -d @86400 README.md && cp -a README.md copy && stat -c %Y copy
    truncate -s 1M sparse && du -k sparse && install -m 600 copy installed
    python3 -c "import os; os.setxattr('copy', 'user.a', b'b'); print(os.listxattr('copy'))"
  expect: ["86400", user.a]

a directory that is renamed and removed:
  run: |
    mv src source && mkdir -p a/b/c && mv source a/b/c && chmod -R a-w a && chmod -R u+w a
    rm -rv docs
  expect: removed directory 'docs'

a file that goes to /tmp and back:
  run: sort -r src/main.txt > /tmp/sorted && mv /tmp/sorted src/main.txt && head -n 1 src/main.txt
  expect: two

the limits and priority of a process:
  run: |
    ulimit -n; ulimit -s; ulimit -n 64; nice -n 5 nice; taskset -c -p $$ | cut -d : -f 2; setsid -w echo led
  expect: led

finding and ending a child:
  run: sleep 99 & until pgrep -x sleep > /dev/null; do :; done; ps -o comm= -p $!; pkill -x sleep; wait $! 2> /dev/null; echo $?
  expect: "143"

a Unix socket in the workdir:
  needs: socat
  run: socat UNIX-LISTEN:s SYSTEM:"echo over a socket" & socat -u UNIX-CONNECT:s,retry=100,interval=0.05 -; wait
  expect: over a socket

a static server, and curl:
  run: |
    python3 -m http.server 8000 > /dev/null 2>&1 &
      until curl -sf localhost:8000/README.md; do sleep 0.1; done; kill $!; wait
  expect: "# App"

which packages are installed:
  needs: dpkg-query
  run: dpkg-query -W -f '${Package} ${db:Status-Status}\n' bash
  expect: bash installed

jq and compressors:
  run: |
    jq '."editor.tabSize" + 1' .vscode/settings.json
    gzip -nk README.md && zcat README.md.gz && sha256sum README.md.gz
  expect: ["5", "# App"]

a new key pair in the workdir:
  needs: ssh-keygen
  run: |
    ssh-keygen -q -t ed25519 -N "" -f deploy && cut -d ' ' -f 1,3 deploy.pub
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=dev.test -keyout dev.key -out dev.crt && openssl x509 -in dev.crt -noout -subject
  expect: [ssh-ed25519 ada@laptop, dev.test]
  varies: [deploy, deploy.pub, dev.key, dev.crt]
  boundary: the host's name describes its network
  says: "inherit: {hostname: true}"

GnuPG with a home of its own:
  needs: gpg
  run: |
    export GNUPGHOME=$(mktemp -d); gpg -q --batch --passphrase x --s2k-count 1024 -c -o "$GNUPGHOME/sealed" README.md;
      gpg -q --batch --passphrase x -d "$GNUPGHOME/sealed"; gpgconf --kill all; rm -r "$GNUPGHOME"
  expect: "# App"

a workdir with spaces in its name:
  directory: ~/My Projects/a b
  run: git init -q; pwd; git st
  expect: My Projects/a b

Perl's prove, with its settings:
  needs: prove
  files:
    ~/.proverc: "--verbose\n"
    t/sum.t: "use Test::More tests => 1;\nis 2 + 3, 5, 'adds';\n"
  run: prove | grep -v wallclock
  expect: ok 1 - adds

rsync between directories of the project:
  needs: rsync
  run: |
    rsync -a --delete --itemize-changes src/ mirror/
    rsync -a --delete --itemize-changes src/ mirror/
  expect: main.txt

a sort that spills to temporary files:
  run: seq 100000 | sort -S 100K -r | split -l 50000 - part- && wc -l part-*
  expect: 100000 total

a command that timeout ends:
  run: |
    fails: timeout 0.1 sleep 5
    timeout --signal KILL 0.1 sleep 5; echo "status $?"
  mask: ' *[0-9]+ Killed'
  expect: status 137
