# How people really set up a machine: links, variables that hold options, and settings that name other files.
a project entered through a linked directory:
  setup: ln -s ~/work ~/code; cd ~/code/app
  run: |
    pwd; echo "$PWD"; pwd -P
    cat ~/code/app/README.md > /dev/null && git -C "$PWD" status --short --branch
  expect: /home/ada/code/app

a lock in the runtime directory:
  run: flock "$XDG_RUNTIME_DIR/build.lock" echo locked
  expect: locked

a module that NODE_OPTIONS preloads:
  needs: node
  files: {~/.config/node/preload.js: "globalThis.greeting = 'preloaded'\n"}
  setup: export NODE_OPTIONS="--require $HOME/.config/node/preload.js"
  run: node -p greeting
  expect: preloaded

options for Java, one of them a password:
  needs: java
  files:
    Show.java: |
      class Show { public static void main(String[] a) { System.out.println(System.getProperty("app.mode")); } }
  setup: export JAVA_OPTS="-Dapp.mode=dev -Dhttp.proxyPassword=MADEUP"
  run: java $JAVA_OPTS Show.java
  expect: dev

a compiler wrapper that CC names:
  files:
    ~/toolchain/bin/mycc: "#!/bin/sh\nexec cc -DWRAPPED=7 \"$@\"\n"
    seven.c: "int main(void) { return WRAPPED - 7; }\n"
  setup: export CC=~/toolchain/bin/mycc
  run: make seven && ./seven
  expect: mycc

a library in a prefix that pkg-config is told of:
  files:
    ~/opt/twice/include/twice.h: "static inline int twice(int n) { return 2 * n; }\n"
    ~/opt/twice/lib/pkgconfig/twice.pc: |
      Name: twice
      Description: doubles
      Version: 1
      Cflags: -I/home/ada/opt/twice/include
    use.c: "#include <stdio.h>\n#include <twice.h>\nint main(void) { printf(\"%d\\n\", twice(21)); }\n"
  setup: export PKG_CONFIG_PATH=~/opt/twice/lib/pkgconfig
  run: cc $(pkg-config --cflags twice) use.c -o use && ./use
  expect: "42"

cargo's settings in a directory above the project:
  needs: cargo
  directory: ~/work/rust
  files: {~/work/.cargo/config.toml: "[alias]\ndeps = \"tree --offline\"\n"}
  run: cargo deps
  expect: warm v1.0.0

a script that .gdbinit sources:
  needs: gdb
  files:
    ~/.gdbinit: "source /home/ada/dotfiles/commands.gdb\n"
    ~/dotfiles/commands.gdb: "define greet\n  echo from my commands\\n\nend\n"
  run: gdb -batch -ex greet
  expect: from my commands

a hook that reads husky's start-up file:
  files:
    ~/.config/husky/init.sh: "export PATH=$HOME/bin:$PATH\nHOOK_NOTE=started\n"
    .husky/pre-commit: "#!/bin/sh\n. \"$HOME/.config/husky/init.sh\"\necho hook $HOOK_NOTE\n"
  setup: git config core.hooksPath .husky
  run: git commit --allow-empty -m empty
  expect: hook started

a task in ~/.rake:
  needs: rake
  files: {~/.rake/mine.rake: "task(:hello) { puts 'from my tasks' }\n"}
  run: rake -g hello
  expect: from my tasks

a font that fontconfig is told to prefer:
  needs: fc-pattern
  files:
    ~/.config/fontconfig/fonts.conf: |
      <fontconfig><alias><family>code</family><prefer><family>My Mono</family></prefer></alias></fontconfig>
  run: fc-pattern -c -f '%{family[0]}\n' code
  expect: My Mono

a module that reads a variable of the user's:
  files: {settings.py: "import os\nMODE = os.environ.get('SITE_MODE', 'default')\n"}
  setup: export SITE_MODE=mine
  run: python3 -B -c "import settings; print(settings.MODE)"
  expect: mine
  boundary: a variable may hold a credential
  says: --env SITE_MODE
  hint_works: true

a link from the project to a sibling:
  setup: ln -s ../py shared
  run: python3 -c "import os; print(os.path.exists('shared/calc.py'))"
  expect: "True"
  boundary: other projects stay outside
  says: --read \S*/work/py
  hint_works: true
