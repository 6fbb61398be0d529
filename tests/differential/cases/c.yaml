defaults:
  needs: gcc
  directory: ~/work/c
  files:
    sum.c: "int sum(int a, int b) { return a + b; }\n"
    main.c: |
      #include <stdio.h>
      #include <stdlib.h>
      int sum(int a, int b);
      int main(int argc, char **argv) {
          char *block = malloc(1);
          block[argc - 1] = 0;
          printf("sum %d\n", sum(2, 3));
          free(block);
      }
    Makefile: "app: main.o libsum.a\n\t$(CC) -o $@ $^\nlibsum.a: sum.o\n\tar rcs $@ $<\ninstall: app\n\tinstall -D app $(PREFIX)/bin/app\n"
    CMakeLists.txt: |
      cmake_minimum_required(VERSION 3.20)
      project(app C)
      add_executable(app main.c sum.c)
      enable_testing()
      add_test(NAME runs COMMAND app)
    meson.build: "project('app', 'c')\nexecutable('app', 'main.c', 'sum.c')\n"

make, and make again:
  run: |
    make -s -j2
    make
    ./app
  expect: [is up to date, sum 5]

CC and CFLAGS:
  setup: export CC=gcc CFLAGS="-O1 -Wall"
  run: make install PREFIX=dist
  expect: gcc -O1 -Wall

a compiler's error:
  setup: echo 'int broken(' >> sum.c
  run: "fails: make"
  expect: "error: "

cmake and ctest:
  needs: cmake
  run: |
    cmake -B build
    cmake --build build
    ctest --test-dir build
  expect: 100% tests passed
  varies: [CMakeOutput.log, CMakeConfigureLog.yaml, build/Testing]

a library under the home, by pkg-config:
  needs: pkg-config
  setup: |
    mkdir -p ~/opt/lib/pkgconfig; gcc -shared -o ~/opt/lib/libsum.so sum.c
    printf 'Name: sum\nDescription: adds\nVersion: 1\nLibs: -L%s -lsum\n' ~/opt/lib > ~/opt/lib/pkgconfig/sum.pc
    export PKG_CONFIG_PATH=~/opt/lib/pkgconfig LD_LIBRARY_PATH=~/opt/lib
  run: gcc main.c $(pkg-config --libs sum) && ./a.out
  expect: sum 5

C++ with threads:
  needs: g++
  files: {main.cc: "#include <cstdio>\n#include <thread>\nint main() { std::thread([] { std::puts(\"in a thread\"); }).join(); }\n"}
  run: g++ main.cc && ./a.out
  expect: in a thread

gdb:
  needs: gdb
  setup: gcc -g main.c sum.c
  run: gdb -q -batch -ex "break sum" -ex run -ex backtrace -ex continue a.out
  expect: "#0  sum (a=2, b=3)"
  mask: argv=0x\w+  # The stack starts after the environment, which lacks the tokens.

strace:
  needs: strace
  run: strace -f -qq -e trace=mkdir,mkdirat -e signal=none mkdir made
  expect: '"made", 0777'

AddressSanitizer:
  setup: gcc -g -fsanitize=address,undefined main.c sum.c
  run: |
    ./a.out
    ./a.out more 2>&1 | grep ^SUMMARY
  expect: [sum 5, heap-buffer-overflow]

LeakSanitizer:
  setup: sed -i 's/free(block)/block = 0/' main.c; gcc -g -fsanitize=leak main.c sum.c
  run: ./a.out 2>&1 | grep ^SUMMARY
  expect: 1 byte(s) leaked

coverage and binutils:
  run: |
    gcc --coverage -frandom-seed=1 main.c sum.c && ./a.out
    gcov a-sum.gcda
    ldd a.out | cut -d ' ' -f 1; nm a.out | grep -w sum
  expect: Lines executed:100.00%

meson and ninja:
  needs: meson ninja
  files: {meson.build: "project('app', 'c')\nexecutable('app', 'a.c')\n", a.c: "int main(void) { return 0; }\n"}
  run: meson setup out > /dev/null && ninja -C out && out/app; rm -r out
  expect: Linking target app

a shared library, found by its run path:
  run: |
    cc -shared -fPIC sum.c -o libsum.so && cc main.c -L. -lsum -Wl,-rpath,'$ORIGIN' -o app
    ./app
    ldd app | cut -d ' ' -f 1,3
  expect: sum 5

make -j, through a second make, and install into a staging directory:
  run: |
    printf 'all:\n\t$(MAKE) -s install PREFIX=$(CURDIR)/stage\n' > top.mk
    make -s -j 2 -f top.mk
    stage/bin/app
  expect: sum 5
