"""A stand-in for Conductor's server."""

import subprocess
from urllib.parse import parse_qs, urlsplit

from harness import PROJECT, wait_for

WORKER = ["node", PROJECT / "tools/workers/conductor/worker.js"]


class Conductor:
    """It polls, updates and gets tasks. Timeouts, retries and cancels are the test's to make."""

    def __init__(self, service):
        self.service, self.tasks, self.url = service, [], None

    def schedule(self, name, inputs, kind="tooljail_run", **fields):
        task = {"taskId": str(len(self.tasks)), "taskType": kind, "status": "SCHEDULED", "inputData": inputs}
        task |= {"workflowInstanceId": "w", "referenceTaskName": name, "iteration": 0, "responseTimeoutSeconds": 2}
        self.tasks.append(task | fields)
        return self.tasks[-1]

    def answer(self, url, update):
        url = urlsplit(url)
        last = url.path.rpartition("/")[2]
        if url.path.startswith("/api/tasks/poll/batch/"):
            wanted = ("SCHEDULED", last, parse_qs(url.query).get("domain", [None])[0])
            for task in self.tasks:
                if (task["status"], task["taskType"], task.get("domain")) == wanted:
                    task["status"] = "IN_PROGRESS"
                    return [task]
            return []
        if not update:
            return self.tasks[int(last)]
        task = self.tasks[int(update["taskId"])]
        if update["status"] == "IN_PROGRESS":
            task["lease_extended"] = update["extendLease"]
        elif task["status"] == "IN_PROGRESS":  # A late update is dropped.
            task.update(update)
        return None if last == "update-v2" else task["taskId"]

    def start_worker(self, *options):
        env = self.service.jail.env | {"CONDUCTOR_SERVER_URL": f"{self.url}/api"}
        self.service.jail.started.append(
            subprocess.Popen([*WORKER, "--socket", self.service.socket, *options], env=env)
        )
        return self.service.jail.started[-1]


def ended(task, status="COMPLETED"):
    wait_for(lambda: task["status"] not in ("SCHEDULED", "IN_PROGRESS"), "the task to end")
    assert task["status"] == status, task
    return task["outputData"] if status == "COMPLETED" else task["reasonForIncompletion"]
