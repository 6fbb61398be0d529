"""An executor for the ShellTool of the OpenAI Agents SDK. See tooljail-python(7)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from agents import ShellCallOutcome, ShellCommandOutput, ShellCommandRequest, ShellResult

from .adapter import AdapterSession, PathName, Reporter, Service, has_service, send_within
from .asynchronous import AsyncClient
from .blocking import Client
from .exchange import Error
from .model_text import gap_mark, join_lines, marked, quote, stream_text
from .shapes import ClosedSession, Result, Stream

STATUS_REFUSED = 125


def _fit(streams: Sequence[Stream], room: int | None) -> list[str]:
    """Their texts, in ROOM characters together. What a short one does not need goes to the longer ones."""
    texts = [stream_text(stream) for stream in streams]
    if room is None:
        return texts
    for done, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
        share, mark = max(0, room) // (len(texts) - done), len(gap_mark(streams[at]))
        if len(texts[at]) > share:
            texts[at] = stream_text(streams[at], share - mark) if share >= mark else texts[at][:share]
        room -= len(texts[at])
    return texts


def _outcome(result: Result) -> ShellCallOutcome:
    if result["limit"] == "wall_time":
        return ShellCallOutcome("timeout")
    return ShellCallOutcome("exit", result["exit_status"])


class JailShell:
    """Runs each command as `bash -c`: ShellTool(executor=JailShell())."""

    def __init__(
        self,
        *,
        client: Client | AsyncClient | None = None,
        policy: PathName | None = None,
        workdir: PathName | None = None,
        session: str | bool | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if session is None:
            session = not has_service(client)  # Another's service may be a flow's, which has no sessions.
        self._session = AdapterSession(Service(client, policy, workdir, {}), session, labels)
        self._client = self._session.service.async_client
        self._reporter = Reporter(self._client)

    async def __call__(self, request: ShellCommandRequest) -> ShellResult:
        action = request.data.action
        commands = action.commands
        results: list[Result] = []
        reports: list[str] = []
        failure = ""
        try:
            for command in commands:
                params = self._session.run_params(["bash", "-c", command])
                result = await send_within(self._client, params, action.timeout_ms)
                reports.append(await self._reporter.report(result))
                results.append(result)
        except (Error, UnicodeEncodeError) as error:
            # The SDK would show the model only the exception, as if the commands before it had not run.
            if not results:
                raise
            failure = marked([f"no result, and no later command was run: {quote(str(error))}"])

        # The SDK keeps only the first max_output_length characters of all the streams, and the reports come last.
        room = action.max_output_length
        if room is not None:
            room -= len(failure) + sum(len(report) + 1 for report in reports if report)
        texts = _fit([stream for result in results for stream in (result["stdout"], result["stderr"])], room)
        output = [
            ShellCommandOutput(
                texts[2 * at], join_lines(texts[2 * at + 1], reports[at]), _outcome(result), commands[at]
            )
            for at, result in enumerate(results)
        ]
        if failure:
            refused = ShellCallOutcome("exit", STATUS_REFUSED)
            output.append(ShellCommandOutput("", failure, refused, commands[len(results)]))
        return ShellResult(output, action.max_output_length)

    def close(self) -> ClosedSession | None:
        """Ends the session, and says what it left. That is None if there was none."""
        return self._session.close()

    def __enter__(self) -> JailShell:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
