"""The names that the provider imports from Inspect AI, which neither Debian nor conda-forge has. Import it first."""

import collections
import contextlib
import contextvars
import sys

ExecResult = collections.namedtuple("ExecResult", "success returncode stdout stderr")
SandboxEnvironmentConfigType = object
max_subprocesses_context_var = contextvars.ContextVar("most", default=2)
providers = {}


class OutputLimitExceededError(Exception):
    pass


class SandboxUnavailableError(Exception):
    pass


class SandboxEnvironmentLimits:
    MAX_EXEC_OUTPUT_SIZE, MAX_EXEC_OUTPUT_SIZE_STR = 1 << 20, "1 MiB"
    MAX_READ_FILE_SIZE, MAX_READ_FILE_SIZE_STR = 2 << 20, "2 MiB"


class SandboxEnvironment:
    def as_type(self, _):
        return self


def concurrency(*_, **__):
    return contextlib.nullcontext()


def sandboxenv(name):
    return lambda provider: providers.setdefault(name, provider)


for name in ["inspect_ai", "inspect_ai.util", "inspect_ai.util._subprocess"]:
    sys.modules[name] = sys.modules[__name__]
