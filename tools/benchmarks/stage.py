"""The user, directories and environment that a measure runs with."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path


def measure_as(user: pwd.struct_passwd, build: Path, measure: Callable[[], bool], files: Mapping[str, Path]) -> bool:
    """Runs MEASURE in a child, with an empty home, FILES in its workdir, and executables that USER can reach."""
    with tempfile.TemporaryDirectory(prefix="tooljail-bench.", dir="/var/tmp") as name:
        stage = Path(name)
        for directory in (stage, stage / "bin", stage / "home", stage / "work"):
            directory.mkdir(exist_ok=True)
            os.chown(directory, user.pw_uid, user.pw_gid)
        for executable in filter(Path.is_file, build.glob("src/tooljail*")):
            os.chmod(shutil.copy(executable, stage / "bin"), 0o755)
        for inside, source in files.items():
            shutil.copytree(source, stage / "work" / inside, symlinks=True)
        subprocess.run(["chown", "-hR", f"{user.pw_uid}:{user.pw_gid}", stage / "work"], check=True)
        if child := os.fork():
            return os.waitpid(child, 0)[1] == 0
        met = False
        try:
            if user.pw_uid != os.getuid():
                os.setgroups([])
                os.setgid(user.pw_gid)
                os.setuid(user.pw_uid)
            os.chdir(stage / "work")
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.environ.clear()
            os.environ.update(HOME=str(stage / "home"), PATH=f"{stage}/bin:/usr/bin:/bin", LANG="C.UTF-8")
            sys.stdout = open(1, "w", buffering=1, closefd=False)
            met = measure()
        except (OSError, subprocess.CalledProcessError) as failure:
            print(f"bench: {failure}", file=sys.stderr)
        except Exception:
            traceback.print_exc()
        finally:
            print(flush=True)
            os._exit(0 if met else 1)
