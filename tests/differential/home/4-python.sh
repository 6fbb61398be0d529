# A package index, pip's and uv's settings and caches, environments, pre-commit, and the projects ~/work/{py,py-uv}.
# shellcheck shell=bash disable=SC2016
put ~/.config/pip/pip.conf '[global]' 'index-url = http://ada:MADEUP0010@pypi.test/simple' 'trusted-host = pypi.test' \
    'progress-bar = off'
put ~/.pypirc '[pypi]' 'password = pypi-MADEUP0011'

# publish NAME: a wheel with a module and a program of that name.
publish() {
    local info=$1-1.0.dist-info
    mkdir -p "/tmp/$1" "/srv/www/pypi.test/simple/$1" && cd "/tmp/$1" || exit
    put "$1.py" 'def main():' "    print('hello from $1')"
    put "$info/METADATA" 'Metadata-Version: 2.1' "Name: $1" 'Version: 1.0'
    put "$info/WHEEL" 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any'
    put "$info/entry_points.txt" '[console_scripts]' "$1 = $1:main"
    put "$info/RECORD" "$1.py,," "$info/"{METADATA,WHEEL,entry_points.txt,RECORD},,
    python3 -m zipfile -c "/srv/www/pypi.test/simple/$1/$1-1.0-py3-none-any.whl" ./*
}
for name in greet cold usertool uvtool; do publish $name; done

# environment PREFIX: a venv with greet in it, which borrows the system's pip and pytest.
environment() {
    /usr/bin/python3 -m venv --without-pip --system-site-packages "$1"
    "$1/bin/python" -m pip install greet
}
environment ~/.virtualenvs/tools
environment ~/miniforge3/envs/data
put ~/miniforge3/envs/data/conda-meta/history '# cmd: conda create -n data'
put ~/miniforge3/envs/data/conda-meta/state '{"env_vars": {"API_TOKEN": "MADEUP0012"}}'
put ~/.condarc 'channels: [https://conda.test/t/MADEUP0013/main]'
/usr/bin/python3 -m pip install --user --break-system-packages usertool

mkdir ~/work/py && cd ~/work/py || exit
put calc.py 'def add(a, b):' '    return a + b'
put test_calc.py 'from calc import add' '' '' 'def test_add(tmp_path):' '    (tmp_path / "sum").write_text(str(add(2, 3)))'
put .gitignore .venv __pycache__ .pytest_cache
environment .venv
commit_all 'Start the calculator'

if command -v pre-commit; then
    mkdir /tmp/hooks && cd /tmp/hooks || exit
    put .pre-commit-hooks.yaml '- {id: trim, name: trim, entry: trim.sh, language: script, types: [text]}'
    put trim.sh '#!/bin/sh' 'sed -i "s/ *$//" "$@"'
    commit_all 'Add a hook' && git tag v1
    host_repository hooks
    cd ~/work/py || exit
    put .pre-commit-config.yaml 'repos: [{repo: "http://git.test/hooks.git", rev: v1, hooks: [{id: trim}]}]'
    commit_all 'Use pre-commit'
    pre-commit install --install-hooks
fi

needs "${installed:?}/conda/bin/uv"
install_from_conda uv uvx
put ~/.config/uv/uv.toml 'index-url = "http://pypi.test/simple"' 'python-downloads = "never"'
uv tool install uvtool
uvx greet
mkdir ~/work/py-uv && cd ~/work/py-uv || exit
put pyproject.toml '[project]' 'name = "py-uv"' 'version = "1.0"' 'requires-python = ">=3.9"' 'dependencies = ["greet"]'
uv sync
