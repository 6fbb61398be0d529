"""The background jobs of `tooljail mcp --session`."""

import glob
import json

import pytest
from harness import wait_for
from mcp_client import YES, Raw, audited, official, text
from node import needs_packages

POSTGRES = glob.glob("/usr/lib/postgresql/*/bin")
AWAIT_GO = "until test -e go; do sleep 0.01; done"


@pytest.fixture
def mcp(jail):
    client = Raw(jail, "--session")
    yield client
    client.close()


class Job:
    """Gathers all that the model is told of a job."""

    def __init__(self, mcp, first):
        self.mcp, self.last, self.output, self.summaries = mcp, first["structuredContent"], "", ""
        self.number = self.last["job"]
        self.add(first)

    def add(self, result):
        self.last = result["structuredContent"]
        self.output += self.last.get("output", "")
        self.summaries += self.last["summary"] + "\n"
        return result

    def use(self, tool, **arguments):
        return self.add(self.mcp.tool(tool, job=self.number, **arguments))

    def until(self, condition):
        wait_for(lambda: condition() or not self.use("read_job", wait_seconds=0.05), f"the job: {self.last}")

    def until_output(self, wanted):
        self.until(lambda: wanted in self.output)

    def until_end(self):
        self.until(lambda: self.last.get("running") is False and "once more" not in self.last["summary"])


def start(mcp, command, **arguments):
    return Job(mcp, mcp.tool("start_job", command=command, **{"wait_seconds": 0, **arguments}))


@needs_packages
@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_an_official_client_uses_a_dev_server_and_a_repl_over_several_calls(jail, era):
    script = """
        const tool = async (name, input) => (await mcp.call(name, input)).structuredContent;
        const gather = async ({ job, output }, wanted) => {
            while (!output.includes(wanted)) output += (await tool("read_job", { job })).output;
            return output;
        };
        await run("mkdir /tmp/site; cd /tmp/site; echo hello >index.html; PORT=8123");
        const server = await tool("start_job", { command: "python3 -um http.server $PORT", wait_seconds: 0 });
        const repl = await tool("start_job", { command: "python3 -q", terminal: true, wait_seconds: 0 });
        await gather(server, "Serving HTTP");
        await gather(repl, ">>> ");
        const write = (text) => tool("write_job", { job: repl.job, text, wait_seconds: 0 });
        await write("import urllib.request as r; page = r.urlopen('http://127.0.0.1:8123').read()\\n");
        const typed = await gather(await write("page.upper()\\n"), "HELLO");
        const fetched = await tool("run_command", { command: "curl -qs localhost:$PORT" });
        const stopped = [await tool("stop_job", { job: server.job }), await tool("stop_job", { job: repl.job })];
        return { typed, fetched, stopped, after: await tool("run_command", { command: "pgrep python3" }) };
    """
    got = official(jail, era, script, ["--session"])
    assert "b'HELLO\\n'\n" in got["typed"] and got["fetched"]["stdout"]["text"] == "hello\n"
    assert [job["running"] for job in got["stopped"]] == [False, False] and got["after"]["exit_code"] == 1
    assert got["stopped"][0]["output"].count("GET / HTTP") == 2 and "refused" not in json.dumps(got)


@pytest.mark.once
@pytest.mark.skipif(not POSTGRES, reason="tools/setup test has not installed PostgreSQL")
def test_postgresql_is_started_in_one_call_and_used_and_stopped_in_later_ones(mcp):
    made = mcp.run(f"export PATH={POSTGRES[0]}:$PATH PGDATA=/tmp/db PGHOST=/tmp PGDATABASE=postgres; initdb -N")
    if "cannot be run as root" in text(made):
        pytest.skip("PostgreSQL refuses to run as root")
    server = start(mcp, "postgres -k /tmp")
    server.until_output("ready to accept connections")
    assert not mcp.run("psql -c 'create table t as select 6 * 7 as answer'")["isError"]
    assert mcp.run("psql -Ath localhost -c 'table t'")["structuredContent"]["stdout"]["text"] == "42\n"
    assert not server.use("stop_job")["structuredContent"]["running"] and "shutdown request" in server.output
    assert mcp.run("pgrep postgres")["structuredContent"]["exit_code"] == 1 and "refused" not in server.summaries
    mcp.run("rm -r $PGDATA")


def test_each_read_has_only_what_is_new_with_violations_and_the_exit(jail, mcp):
    (jail.work / ".env").write_text("canary")
    job = start(mcp, f"cd /tmp; cd - >&-; echo one; cat .env; {AWAIT_GO}; echo two; exit 3")
    job.until(lambda: "workdir.secrets" in job.summaries and ".env: Permission denied\n" in job.output)
    assert text(job.use("read_job", wait_seconds=0)) == "Job 1 is running."
    (jail.work / "go").touch()
    job.until_end()
    assert job.output.count("one\n") == job.output.count("two\n") == job.summaries.count("workdir.secrets") == 1
    assert job.last["exit_code"] == 3 and "Exited with status 3." in job.last["summary"] and "canary" not in job.output
    for number, cause in ((1, "has ended"), (2, "does not exist"), (0.5, "does not exist"), (1e30, "does not exist")):
        result = mcp.tool("read_job", job=number)
        assert result["isError"] and cause in text(result)


def test_what_a_command_leaves_running_is_a_job_too(jail, mcp):
    (jail.work / ".env").write_text("canary")
    assert "job" not in mcp.run("true & wait")["structuredContent"]
    job = Job(mcp, mcp.run(f"echo own; ({AWAIT_GO}; echo late; cat .env; exec sleep 1000) &"))
    assert "is job 1" in job.summaries and "takes no input" in text(mcp.tool("write_job", job=1, text="a"))
    assert "- 1: echo own; (until" in text(mcp.tool("stop_job", job=7))
    (jail.work / "go").touch()
    job.until(lambda: "workdir.secrets" in job.summaries and "stderr:\ncat: " in job.output)
    assert job.output.startswith("stdout:\nlate\n") and not job.use("stop_job")["structuredContent"]["running"]
    assert mcp.run("pgrep sleep")["structuredContent"]["exit_code"] == 1


def test_stopping_a_job_ends_all_that_it_started_and_nothing_else(mcp):
    other = start(mcp, "sleep 1000")
    job = start(mcp, "trap '' TERM; (setsid tail -f /dev/null >&- 2>&- &); echo ready; cat")
    job.until_output("ready")
    job.use("stop_job")
    assert mcp.run("pgrep -x 'tail|cat'")["structuredContent"]["exit_code"] == 1
    assert other.use("read_job", wait_seconds=0)["structuredContent"]["running"]


def test_a_job_gets_text_an_interrupt_and_the_end_of_its_input(jail, mcp):
    job = start(mcp, f"trap 'echo interrupted' INT; echo ready; sleep 1000; {AWAIT_GO}; wc -c")
    job.until_output("ready")
    wait_for(lambda: not mcp.run("pgrep -x sleep")["isError"], "sleep to start")
    job.use("write_job", interrupt=True, wait_seconds=0)
    job.until_output("interrupted")
    assert "has not read all" in text(job.use("write_job", text="x" * 200_000, eof=True, wait_seconds=0.05))
    (jail.work / "go").touch()
    job.until_end()
    assert job.output.endswith("200000\n")
    for arguments in ({}, {"text": "a", "interrupt": True}, {"text": "x" * 300_000}):
        assert "takes" in text(mcp.tool("write_job", job=1, **arguments))


def test_a_flood_is_read_as_its_start_and_its_end(jail, mcp):
    job = start(mcp, f"{AWAIT_GO}; seq 500000; touch done; sleep 1000")
    (jail.work / "go").touch()
    wait_for((jail.work / "done").exists, "the flood to end")
    job.until_output("\n500000\n")
    assert "bytes are left out" in job.output and len(job.output) < 100_000


def test_a_job_outlasts_the_default_time_limit_but_not_the_policys(jail, mcp):
    mcp.run("true", timeout_seconds=1e6)
    start(mcp, "true").until_end()
    assert [call["request"].get("limits") for call in audited(jail)[1:]] == [None, None]
    assert "That was your timeout_seconds" in text(mcp.run("sleep 100", timeout_seconds=0.05))
    limited = Raw(jail, "--session", *jail.policy("limits: {wall_time: 0.3s}"))
    job = start(limited, "sleep 100")
    job.until_end()
    assert "wall_time" in job.summaries
    limited.close()


def test_input_to_a_job_needs_a_yes_where_starting_it_did(jail):
    def approved(tool, **arguments):
        asked = mcp.call(tool, arguments)["result"]
        assert tool in asked["inputRequests"]["allow"]["params"]["message"]
        return mcp.call(tool, arguments, inputResponses=YES, requestState=asked["requestState"])["result"]

    mcp = Raw(jail, "--session", *jail.policy("approval: ask"))
    job = Job(mcp, approved("start_job", command="sh", wait_seconds=0))
    declined = {"job": 1, "text": "touch declined\n"}
    state = mcp.call("write_job", declined)["result"]["requestState"]
    no = {"allow": {"action": "decline"}}
    assert "Nothing was done" in text(mcp.call("write_job", declined, inputResponses=no, requestState=state)["result"])
    job.add(approved("write_job", job=1, text="touch allowed; echo done\n", wait_seconds=0))
    job.until_output("done")
    assert [path.name for path in jail.work.iterdir()] == ["allowed"]
    mcp.close()
