"""The sandbox provider `tooljail` of Inspect AI, which finds it by an entry point. See tooljail-python(7)."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import posixpath
import tempfile
from collections.abc import Iterator
from typing import Any, Literal, cast, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxUnavailableError,
    concurrency,
    sandboxenv,
)
from inspect_ai.util._subprocess import max_subprocesses_context_var

from .adapter import Reporter, Service, has_service, send_within
from .asynchronous import AsyncClient
from .environment import caller_env
from .exchange import Disconnected, ServiceError, TransferError, run_params, transferred
from .model_text import join_lines, marked, quote, summary
from .private_service import POLICY_SUFFIXES
from .shapes import Event, Patch, Result, Session, output_bytes

# Inspect has its own limits on time, and a sample may wait long for its model.
DEFAULTS = {"limits": {"wall_time": "unlimited"}, "session": {"idle_timeout": "720h"}}
INLINE_INPUT_BYTES = 4 << 20  # A request has 16 MiB, with the command.
INVALID_PARAMS = -32602
STATUS_REFUSED, STATUS_NOT_EXECUTABLE = 125, 126

# By policy, from task_init to task_cleanup: the service, and what ends it.
_services: dict[str | None, tuple[Service, contextlib.ExitStack]] = {}


def _policy_of(config: SandboxEnvironmentConfigType | None) -> str | None:
    if config is None:
        return None
    if not isinstance(config, str):
        raise TypeError(f"the config of the tooljail sandbox is a policy's name or file, not a {type(config).__name__}")
    # Inspect takes any string for a file, and has put the task's directory before it.
    return config if config.endswith(POLICY_SUFFIXES) or os.path.isfile(config) else os.path.basename(config)


def _service_for(policy: str | None) -> Service:
    if policy not in _services:
        with contextlib.ExitStack() as undo:
            root = None
            if not has_service(None):
                root = tempfile.mkdtemp(prefix="tooljail-inspect-")
                undo.callback(_remove_root, root)
            service = Service(None, policy, root, DEFAULTS)
            undo.callback(service.stop)
            _services[policy] = service, undo.pop_all()
    return _services[policy][0]


def _remove_root(root: str) -> None:
    # The workdirs that --no-sandbox-cleanup has kept stay.
    with contextlib.suppress(OSError):
        os.rmdir(root)


def _file_error(error: TransferError, file: str) -> Exception:
    result = error.result
    told = summary(result).strip()
    if "file_error" not in result and result["limit"] == "wall_time":
        return TimeoutError(told)
    if "file_error" not in result:
        return cast(Exception, SandboxUnavailableError(join_lines(str(error), told)))
    code = getattr(errno, result["file_error"], errno.EIO)
    message = join_lines(os.strerror(code), told)
    if code == errno.ENOENT and told:
        # Where this error has a filename, Inspect shows the model nothing else.
        return FileNotFoundError(code, f"{file}: {message}")
    return OSError(errno.EACCES if code == errno.EROFS or result["violations"] else code, message, file)


@contextlib.contextmanager
def _typed_errors(file: str = "") -> Iterator[None]:
    try:
        yield
    except TransferError as error:
        raise _file_error(error, file) from error
    except (Disconnected, ServiceError) as error:
        if isinstance(error, ServiceError) and error.code == INVALID_PARAMS:
            raise OSError(errno.EINVAL, str(error), file) from error
        raise SandboxUnavailableError(f"tooljail: {error}") from error


def _refuse_null_bytes(*texts: str) -> None:
    # Inspect knows these words, which are Python's own, and passes the error on to the model.
    if any("\0" in text for text in texts):
        raise ValueError("embedded null byte")


def _refusal(message: str) -> ExecResult[str]:
    return ExecResult(False, STATUS_REFUSED, "", marked([f"not run: {message}"]))


class _Streams:
    """A call's streams. Its output comes by events, as the policy may let a result keep less than Inspect does."""

    def __init__(self, client: AsyncClient, input: bytes) -> None:
        self._client, self._input, self._most = client, input, SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        self._output = {"stdout": bytearray(), "stderr": bytearray()}
        self._feeding: asyncio.Task[object] | None = None
        self.has_overflowed = False
        self.options: dict[str, Any] = {"open_stdin": True} if len(input) > INLINE_INPUT_BYTES else {"stdin": input}

    def on_event(self, event: Event) -> None:
        if event["type"] == "start" and "open_stdin" in self.options:
            self._feeding = asyncio.ensure_future(self._feed(event["id"]))
        elif event["type"] == "output":
            kept = self._output[event["stream"]]
            kept += output_bytes(cast(Patch, event))
            if len(kept) > self._most:
                del kept[: -self._most]
                self.has_overflowed = True

    async def _feed(self, call: str) -> None:
        try:
            await self._client.write_stdin(self._input, id=call, eof=True)
        except (Disconnected, ServiceError):
            # The call has ended already, or would wait for ever for the rest.
            with contextlib.suppress(Disconnected, ServiceError):
                await self._client.signal("KILL", id=call)

    def close(self) -> None:
        if self._feeding:
            self._feeding.cancel()

    def text(self, stream: str) -> str:
        return self._output[stream].decode(errors="replace")


class JailSandbox(SandboxEnvironment):
    """One sample's session, in a fresh workdir. A session that has ended is never replaced by an empty one."""

    def __init__(self, service: Service, session: Session, labels: dict[str, str]) -> None:
        super().__init__()
        self.workdir = session["workdir"]
        self._service, self._client = service, service.async_client
        self._place: dict[str, Any] = {"session": session["name"], "session_id": session["id"], "labels": labels}
        self._reporter = Reporter(self._client)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        _service_for(_policy_of(config))

    @classmethod
    async def task_cleanup(cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool) -> None:
        if entry := _services.pop(_policy_of(config), None):
            await asyncio.to_thread(entry[1].close)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        service, labels = _service_for(_policy_of(config)), {"task": task_name}
        params = {
            "policy": service.place["policy"],
            "fresh_workdir": True,
            "labels": labels,
            "caller_env": caller_env([]),
        }
        session = await service.async_client.request("session_open", service.prepare(params))
        return {"default": cls(service, session, labels)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            sandbox = environment.as_type(JailSandbox)
            await asyncio.to_thread(sandbox._service.close_session, sandbox._place["session"], remove_workdir=True)

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """As with Docker, a command that outlasts its own timeout is not run again."""
        _refuse_null_bytes(*cmd, cwd or "", *(env or {}), *(env or {}).values())
        if timeout is not None and timeout <= 0:
            raise TimeoutError(f"Command timed out after {timeout} seconds")
        if user and user not in (await self.exec(["sh", "-c", "id -u; id -un"], concurrency=False)).stdout.split():
            return _refusal(f"a jail has one user, and that is not {quote(user)}")
        streams = _Streams(self._client, input.encode() if isinstance(input, str) else input or b"")
        options: dict[str, Any] = {"cwd": posixpath.join(self.workdir, cwd) if cwd else None, "env": env or None}
        params = self._service.prepare(run_params(cmd, True, **self._place, **options, **streams.options))
        timeout_ms = max(1, round(timeout * 1000)) if timeout else None
        with _typed_errors(), contextlib.closing(streams):
            try:
                async with _throttle(concurrency):
                    result = await send_within(self._client, params, timeout_ms, streams.on_event)
            except ServiceError as error:
                if error.code not in (INVALID_PARAMS, ServiceError.NOT_PERMITTED):
                    raise
                return _refusal(quote(str(error)))
            return _exec_result(cmd, result, streams, await self._reporter.report(result))

    async def write_file(self, file: str, contents: str | bytes) -> None:
        _refuse_null_bytes(file)
        with _typed_errors(file):
            await self._client.put_file(file, contents, **self._place)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False]) -> bytes: ...

    async def read_file(self, file: str, text: bool = True) -> str | bytes:
        _refuse_null_bytes(file)
        most = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with _typed_errors(file):
            first = await self._client.request("get_file", {**self._place, "path": file, "length": 1})
            transferred(file, first)
            # The file may grow, or have no size, as in /proc.
            if first["size"] <= most:
                content = await self._client.get_file(file, length=most + 1, **self._place)
                if len(content) <= most:
                    return content.decode() if text else content
        raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)


def _throttle(is_wanted: bool) -> contextlib.AbstractAsyncContextManager[Any]:
    if not is_wanted:
        return contextlib.AsyncExitStack()
    throttle: contextlib.AbstractAsyncContextManager[Any]
    throttle = concurrency("subprocesses", max_subprocesses_context_var.get(), resizable=True)
    return throttle


def _exec_result(cmd: list[str], result: Result, streams: _Streams, report: str) -> ExecResult[str]:
    stdout, stderr = streams.text("stdout"), join_lines(streams.text("stderr"), report)
    if result["outcome"] == "interrupted":
        raise SandboxUnavailableError(report)
    if result["outcome"] == "exec_failed" and result["exit_status"] == STATUS_NOT_EXECUTABLE:
        raise PermissionError(errno.EACCES, report.strip(), cmd[0])
    if result["limit"] == "wall_time":
        error = TimeoutError(f"Command timed out after {result['usage']['wall_ms'] / 1000:.0f} seconds")
        vars(error)["truncated_output"] = join_lines(stdout, stderr)  # which Inspect shows the model
        raise error
    if streams.has_overflowed:
        raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, join_lines(stdout, stderr))
    return ExecResult(result["exit_status"] == 0, result["exit_status"], stdout, stderr)


sandboxenv(name="tooljail")(JailSandbox)
