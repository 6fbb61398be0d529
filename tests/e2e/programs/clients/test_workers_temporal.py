"""The Temporal worker and the example agent, against Temporal's own development server."""

import json

import pytest
from harness import TIMEOUT, Jail, wait_for
from model_server import ModelServer, Say
from node import needs_sdks
from serving import Service, gated
from temporal_server import WORKERS, temporal_server

pytestmark = [pytest.mark.once, needs_sdks]


def model(request):
    """The task is a list of [tool, command]. It asks for each in turn, and answers with all that they gave."""
    task, *rest = request.body["messages"]
    results = [each["content"] for each in rest if each["role"] == "tool"]
    calls = [(tool, {"command": command}) for tool, command in json.loads(task["content"])][len(results) :]
    return Say(calls=calls[:1]) if calls else Say(json.dumps(results))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ModelServer(model) as models, temporal_server(tmp_path_factory.mktemp("temporal")) as made:
        made.start("node", WORKERS / "example/agent.js", OPENAI_MODEL="m", **models.env)
        yield made


class Host(Service):
    """A service with a workdir of its own, and its worker."""

    def __init__(self, cluster, base):
        base.mkdir()
        super().__init__(Jail(base))
        self.cluster, self.name = cluster, base.name
        self.client = self.start("--allow-approve")
        self.start_worker()

    def start_worker(self):
        self.worker = self.cluster.start("node", WORKERS / "worker.js", "--socket", self.socket, "--host", self.name)
        self.jail.started.append(self.worker)


@pytest.fixture
def host(cluster, tmp_path):
    made = []
    yield lambda name: made.append(Host(cluster, tmp_path / name)) or made[-1]
    for each in made:
        each.stop()
        each.jail.stop_all()


def test_the_workflow_outlives_one_of_two_hosts_and_a_change_waits_for_its_signal(cluster, host):
    hosts = [host("a"), host("b")]
    look = "until [ -e look.go ]; do sleep 0.02; done; basename ${PWD%/*}"
    change = gated("change")["argv"][-1]
    cluster.begin("whole", ["inspect", look], ["change", change], ["change", "touch refused"], ["inspect", "ls; >x"])

    (lost,) = wait_for(lambda: [each for each in hosts if each.client.ask("stats")["running"]], "the first call")
    (left,) = set(hosts) - {lost}
    lost.worker.kill()
    lost.kill()
    left.release("look")
    question = cluster.question("whole", change)
    assert not left.runs("change")
    cluster.answer("whole", question, True)

    # Now the other worker is restarted, under a call with an effect. That must run on, and the retry must join it.
    left.await_runs("change")
    left.worker.terminate()
    assert left.worker.wait(TIMEOUT) == 0
    left.start_worker()
    wait_for(lambda: left.client.ask("stats")["repeated"], "the retry to join")
    left.release("change")

    second = cluster.question("whole", "touch refused")
    cluster.answer("whole", question, True)
    cluster.answer("whole", second, False)
    looked, changed, refused, listed = cluster.result("whole")
    assert (looked, changed, refused) == (f"{left.name}\nexit 0", "change\nexit 0", "A person refused this command.")
    assert listed.startswith("change.go\nchange.runs\nlook.go\nbash:") and "the policy refused write" in listed
    assert left.runs("change") == 1 and not any(lost.root.iterdir())


def test_a_workflow_that_is_canceled_or_terminated_ends_its_call(cluster, host):
    only = host("c")
    for verb in ("cancel", "terminate"):
        cluster.begin(verb, ["inspect", "sleep 600"])
        wait_for(lambda: only.client.ask("stats")["running"], "the call")
        cluster.workflow(verb, verb)
        wait_for(lambda: not only.client.ask("stats")["running"], "the call to end")
    assert only.client.ask("stats")["outcomes"]["canceled"] == 2
