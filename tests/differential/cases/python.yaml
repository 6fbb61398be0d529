defaults:
  directory: ~/work/py

a script, with bytecode:
  run: python3 -c "import calc; print(calc.add(2, 3))"
  expect: "5"

a timer's handler during a walk:
  files:
    walk.py: |
      import os, signal
      signal.signal(signal.SIGALRM, lambda *_: None)
      signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
      for n in range(300):
          os.makedirs(f"tree/{n % 20}/{n}")
      print([sum(1 for _ in os.walk("tree")) for _ in range(5)])
      signal.setitimer(signal.ITIMER_REAL, 0)
  run: python3 walk.py
  expect: "[321, 321, 321, 321, 321]"

multiprocessing:
  files:
    pools.py: |
      import multiprocessing
      if __name__ == "__main__":
          for method in ("fork", "forkserver"):
              with multiprocessing.get_context(method).Pool(2) as pool:
                  print(method, pool.map(abs, [-1, -2]))
  run: python3 pools.py
  expect: forkserver [1, 2]

the user, the time zone and certificates:
  setup: export TZ=Asia/Tokyo
  run: python3 -c "import getpass, pathlib, ssl, time; print(getpass.getuser(), pathlib.Path.home(), time.ctime(0),
    ssl.create_default_context().cert_store_stats())"
  expect: ada /home/ada Thu Jan  1 09:00:00 1970

a new venv, and pip install into it:
  directory: ~/work/new
  flags: --allow-net pypi.test
  run: |
    python3 -m venv --without-pip env
    pip --python env/bin/python install cold
    env/bin/cold
  expect: hello from cold
  mask: '//(ada:\*+@)?pypi'

pip freeze and uninstall, in the project's venv:
  setup: source .venv/bin/activate
  run: |
    python -m pip freeze --local
    python -m pip uninstall -y greet
  expect: [greet==1.0, Successfully uninstalled]

an editable install:
  files: {setup.py: "import setuptools\nsetuptools.setup(name='calc', version='1', py_modules=['calc'])\n"}
  run: .venv/bin/python -m pip install --no-index --no-build-isolation -e .
  expect: Successfully installed calc-1

an active venv outside the workdir:
  setup: source ~/.virtualenvs/tools/bin/activate
  run: |
    python3 -c "import greet, sys; print(sys.prefix)"
    greet
  expect: [.virtualenvs/tools, hello from greet]

pip install into a venv outside the workdir:
  setup: source ~/.virtualenvs/tools/bin/activate
  flags: --allow-net pypi.test
  run: python -m pip install -q cold && cold
  expect: hello from cold
  boundary: the host's toolchains are not the tool's to change
  says: \.virtualenvs/tools

an active conda environment:
  setup: export CONDA_PREFIX=~/miniforge3/envs/data CONDA_DEFAULT_ENV=data; PATH=$CONDA_PREFIX/bin:$PATH
  run: python3 -c "import greet, os, sys; print(sys.prefix, os.environ['CONDA_DEFAULT_ENV'])"
  expect: envs/data data

a package in the user's site:
  run: usertool
  expect: hello from usertool

pip install --user:
  flags: --allow-net pypi.test
  run: pip install -q --user --break-system-packages cold && echo installed
  expect: installed
  boundary: the host's toolchains are not the tool's to change
  says: \.local/(lib|bin)

PYTHONPATH:
  files: {~/shared/mine.py: "print('from a shared module')"}
  setup: export PYTHONPATH=~/shared
  run: python3 -c "import mine"
  expect: from a shared module

pytest, after a run on the host:
  setup: .venv/bin/python -m pytest
  run: .venv/bin/python -m pytest
  expect: 1 passed
  mask: "=+"

pytest with a failure, and then only that:
  files: {test_bad.py: "def test_bad():\n    assert 1 == 2\n"}
  run: |
    fails: python3 -m pytest -q
    fails: python3 -m pytest -q --last-failed
  expect: 1 failed, 1 passed

a commit with pre-commit:
  needs: pre-commit
  files: {notes.txt: "trailing  \n"}
  run: |
    git add notes.txt
    fails: git commit -m Notes
    git commit -am Notes
  expect: [files were modified by this hook, Passed]

pre-commit with unstaged changes:
  needs: pre-commit
  setup: echo '# staged' >> calc.py; git add -u; echo '# not yet' >> calc.py
  run: git commit -m Part
  expect: Restored changes
  mask: patch\d+-\d+

uv run:
  needs: uv
  directory: ~/work/py-uv
  run: uv run greet
  expect: hello from greet

uv sync --offline, with a warm cache:
  needs: uv
  directory: ~/work/py-uv
  setup: rm -r .venv
  run: uv sync --offline
  expect: + greet==1.0

uv add:
  needs: uv
  directory: ~/work/py-uv
  flags: --allow-net pypi.test
  run: |
    uv add -q cold
    uv run cold
  expect: hello from cold
  varies: cold-1.0.dist-info/RECORD

uv venv and uv pip:
  needs: uv
  directory: ~/work/new
  run: |
    uv venv
    uv pip install -q --offline greet
    uv pip list
  expect: greet   1.0

uvx:
  needs: uvx
  run: uvx --offline greet
  expect: hello from greet

a tool that uv installed:
  needs: uv
  run: |
    uvtool
    uvx uvtool
    uv tool list
  expect: [hello from uvtool, uvtool v1.0]

asyncio, with children and a server:
  files:
    serve.py: |
      import asyncio
      async def main():
          server = await asyncio.start_server(lambda _, out: out.write(b"served\n"), "localhost", 8000)
          reader, _ = await asyncio.open_connection("localhost", 8000)
          children = [await asyncio.create_subprocess_exec("true") for _ in range(20)]
          print(await reader.readline(), sum([await child.wait() for child in children]))
          server.close()
      asyncio.run(main())
  run: python3 serve.py
  expect: "served\\n' 0"

shared memory and a lock between processes:
  run: |
    python3 -c "from multiprocessing import Lock, shared_memory as s; m = s.SharedMemory('x', True, 9); Lock(); print(m.size); m.unlink()"
  expect: "9"

the debugger, with its settings:
  files: {~/.pdbrc: "alias answer p 6 * 7\n"}
  run: printf 'answer\nquit\n' | python3 -m pdb calc.py
  expect: "42"

a zip application:
  files: {tool/__main__.py: "print('from a zip')\n"}
  run: |
    python3 -m zipapp tool -p /usr/bin/python3
    ./tool.pyz
  expect: from a zip
  varies: tool.pyz
