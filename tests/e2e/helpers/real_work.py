"""Everyday jobs, as shell scripts whose output does not depend on where or when they run."""

from dataclasses import dataclass, field


@dataclass
class Job:
    needs: str  # the programs that it runs
    script: str
    prints: str  # a part of its output, which shows that it did the work
    files: dict = field(default_factory=dict)
    before: str = ""  # run outside any jail, to fill the workdir


GIT = """
export GIT_AUTHOR_DATE='2020-01-01T00:00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00:00Z'
git() { command git -c user.name=Ada -c user.email=ada@example.test -c init.defaultBranch=main "$@"; }
"""

GIT_HISTORY = """
mkdir docs; seq 100 > docs/numbers; git add -A; git commit -qm one
git switch -qc side; git mv docs pages; git commit -qm two; git switch -q main
echo b > b; git add b; git stash -q; git stash pop -q; git commit -qm three
git rebase -q side; git tag -am tag v1
git clone -q . copy; git clone -q --no-local . packed
git worktree add -q linked side; git -C linked commit -q --allow-empty -m four; git worktree remove linked
git gc -q; git fsck --no-dangling; git -C packed log --format='%H %s'; git status --porcelain; git grep -c 1
"""

SUM = """
#include <stdio.h>
int sum(int a, int b) { return a + b; }
int main(void) { printf("sum %d\\n", sum(2, 3)); }
"""

OVERFLOW = """
#include <stdlib.h>
int main(int argc, char **argv) { char *block = malloc(1); block[argc - 1] = 0; free(block); }
"""

POOLS = """
import multiprocessing
if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        context = multiprocessing.get_context(method)
        with context.Pool(2) as pool, context.Manager() as manager:
            print(method, manager.list(pool.map(abs, [-1, -2]))[:])
"""

LIBRARY = """
import asyncio, getpass, mimetypes, os, platform, socket, sqlite3, ssl, tempfile, uuid, zoneinfo
print(asyncio.run(asyncio.to_thread(sum, [1, 2])))
with sqlite3.connect("data.db") as db:
    db.executescript("pragma journal_mode=wal; create table t(x); insert into t values (7)")
    print(db.execute("select x from t").fetchall())
master, slave = os.openpty()
os.write(master, b"typed\\n")
print(os.read(slave, 9))
with tempfile.TemporaryDirectory(dir="/tmp") as place:
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind(place + "/socket")
    server.listen()
    client.connect(place + "/socket")
    client.send(b"over a socket")
    print(server.accept()[0].recv(99))
print(mimetypes.guess_type("a.html"), platform.freedesktop_os_release()["ID"], os.cpu_count())
print(ssl.create_default_context().cert_store_stats(), socket.getservbyname("http"), bool(getpass.getuser()))
"""

WHEEL = {
    "greet/greet.py": "def main():\n    print('hello from a wheel')\n",
    "greet/greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
    "greet/greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greet/greet-1.dist-info/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
    "greet/greet-1.dist-info/RECORD": "",
}

NODE = """
const fs = require('fs'), os = require('os'), {Worker} = require('worker_threads');
const place = fs.mkdtempSync(os.tmpdir() + '/node');
fs.rmdirSync(place);
console.log(require('child_process').execSync('echo child').toString(), os.cpus().length);
new Worker('console.log("worker", 6 * 7)', {eval: true});
"""

JAVA = """
import java.nio.file.*;
public class Main {
    public static void main(String[] arguments) throws Exception {
        Path file = java.io.File.createTempFile("java", null).toPath();
        Files.writeString(file, "from a temporary file");
        System.out.println(Files.readString(file) + " " + java.time.ZoneId.systemDefault());
        Files.delete(file);
        System.out.println(java.security.SecureRandom.getInstanceStrong().generateSeed(2).length);
        System.out.println(new ProcessBuilder("true").start().waitFor());
    }
}
"""

JOBS = {
    "git in a new repository": Job("git", GIT + "git init -q" + GIT_HISTORY, " three\n"),
    "git in an existing repository": Job(
        "git", GIT + GIT_HISTORY, " zero\n", before=GIT + "git init -q; git commit -q --allow-empty -m zero"
    ),
    "gcc and make": Job(
        "gcc make",
        "make -j2; ./sum",
        "sum 5",
        {"sum.c": SUM, "Makefile": "sum: libsum.a\n\tgcc -o $@ $<\nlibsum.a: sum.o\n\tar rcs $@ $<\n"},
    ),
    "AddressSanitizer": Job(
        "gcc",
        "gcc -g -fsanitize=address,undefined a.c; ./a.out; ./a.out more 2>&1 | grep ^SUMMARY",
        "in main",
        {"a.c": OVERFLOW},
    ),
    "gdb": Job(
        "gcc gdb",
        "gcc -g sum.c; gdb -q -batch -ex 'break sum' -ex run -ex backtrace -ex continue a.out | grep -v Inferior",
        "#0  sum (a=2, b=3)",
        {"sum.c": SUM},
    ),
    "venv and pip": Job(
        "python3",
        "python3 -m venv env; env/bin/pip install -q --no-index greet-1-py3-none-any.whl; env/bin/greet",
        "hello from a wheel",
        WHEEL,
        before="cd greet; python3 -m zipfile -c ../greet-1-py3-none-any.whl *",
    ),
    "multiprocessing": Job("python3", "python3 pools.py", "forkserver [1, 2]", {"pools.py": POOLS}),
    "Python's library": Job(
        "python3", "python3 -O -c 'import asyncio'; python3 library.py", "over a socket", {"library.py": LIBRARY}
    ),
    "node": Job("node", "node main.js", "worker 42", {"main.js": NODE}),
    # Without --offline npm asks its registry for an audit and for news of itself, and that is a violation.
    "npm": Job(
        "node npm",
        "npm install --offline --no-update-notifier --silent ./x.tgz; npm test --no-update-notifier --silent",
        "from a package",
        {
            "package.json": """{"scripts": {"test": "node -p 'require(`x`)'"}}""",
            "package/package.json": '{"name": "x", "version": "1.0.0"}',
            "package/index.js": "module.exports = 'from a package'",
        },
        before="tar czf x.tgz package",
    ),
    "java": Job("javac java", "javac Main.java; java Main", "from a temporary file", {"Main.java": JAVA}),
    "go": Job(
        "go",
        "go build; ./hello 2>&1",
        "hello from go",
        {"go.mod": "module hello\n", "main.go": 'package main\nfunc main() { println("hello from go") }\n'},
    ),
    "tar": Job(
        "tar gzip",
        "tar xvf theirs.tar.gz; cat tree/link; stat -c '%a %Y' tree/file",
        "contents",
        before="mkdir tree; echo contents > tree/file; ln -s file tree/link\n"
        "tar czf theirs.tar.gz --owner=other:4242 --group=other:4242 --mtime=@99 --sort=name --remove-files tree",
    ),
    "grep": Job("grep", "grep -rlw O_TMPFILE /usr/include/linux /usr/include/asm-generic | sort", "fcntl.h"),
    "shell": Job(
        "bash",
        'file=$(mktemp); cat > "$file" <<END\nhere $((6 * 7))\nEND\n'
        'bash -c \'diff <(cat "$0") - <<< "here 42"\' "$file"; cat "$file"; rm "$file"; mkdir -p "$PWD/a/b"',
        "here 42",
    ),
    "login shell": Job("bash", "bash -l -c 'echo logged in'; sh -l -c 'echo again'", "logged in\nagain"),
    "perl": Job(
        "perl",
        """perl -MFile::Temp=tempfile -MPOSIX -e 'tempfile(UNLINK => 1); fork or _exit 7; wait; print $? >> 8'""",
        "7",
    ),
}
