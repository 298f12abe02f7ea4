"""A loop and a goal behind one face, so that each rule is tested against both."""

from typing import NamedTuple

COMPLETE = """loopd call complete_goal '{"summary": "Done."}' >/dev/null"""


class End(NamedTuple):
    outcome: str
    """`done`, `tampered`, `needs_review`, `blocked` or `not done`."""
    reason: str
    findings: list
    runs: int


class _Work:
    id = None

    def __init__(self, project):
        self.project = project

    def start(self, check, worker, **options):
        result = self.try_to_start(check, worker, **options)
        assert result["ok"], result
        return result

    def finish(self, check, worker, **options):
        self.start(check, worker, **options)
        return self.end()

    def exec_agent(self, script):
        """Returns its name."""
        name = f"agent{abs(hash((script, self.project.scratch)))}"
        self.project.loopd.configure(agents={name: {"command": ["sh", "-c", script], "protocol": "exec"}})
        return name


class LoopWork(_Work):
    def try_to_start(self, check, worker, *, goal="Tidy up", task=None, tries=2, agent=None, **options):
        who = {"agent": self.exec_agent(worker)} if agent else {"worker": worker}
        tasks = [task] if task else []
        result = self.project.call(
            "setup_loop", goal=goal, verify_command=check, tasks=tasks, max_iterations=tries, **who, **options
        )
        self.id = result["ok"] and result["loop"]["id"]
        return result

    def end(self):
        loop = self.project.end(self.id)
        outcomes = {"goal_met": "done", "oracle_tampered": "tampered", "needs_review": "needs_review"}
        outcome = (outcomes | {"blocked": "blocked"}).get(loop["outcome"], "not done")
        return End(outcome, loop["reason"], loop["findings"], loop["iterations"])

    def pause(self):
        self.project.ok("stop_loop", loop_id=self.id)

    def resume(self):
        self.project.ok("resume_loop", loop_id=self.id)

    def report(self):
        return self.project.ok("get_loop_report", loop_id=self.id)["document"]["text"]

    def close(self):
        pass


class GoalWork(_Work):
    def try_to_start(self, check, worker, *, goal="Tidy up", task=None, tries=2, agent=None, **options):
        line = f"{{ {worker}\n}}; {COMPLETE}; true"
        who = {"agent": self.exec_agent(line)} if agent else {"worker": line}
        result = self.project.call(
            "loopd_create_goal",
            objective=task or goal,
            checks=[check],
            maxEvaluatorRejections=tries,
            **who,
            **options,
        )
        self.id = result["ok"] and result["goalID"]
        return result

    def end(self):
        client = self.project.client
        while True:
            seen = len(client.notifications)
            goal = self.project.ok("inspect_background_goal", goal_id=self.id)["goal"]
            if goal["status"] != "active" and not goal["runtime"]["activeRunID"]:
                break
            client.wait(lambda seen=seen: len(client.notifications) > seen)
        blocker = goal["blocker"] or {"cause": None, "reason": ""}
        outcomes = {None: "done", "findings": "tampered", "needs_review": "needs_review", "fault": "blocked"}
        outcome = (
            "blocked" if "kept changing" in blocker["reason"] else outcomes.get(blocker["cause"], "not done")
        )
        undecided = [each for each in goal["findings"] if each["status"] != "accepted"]
        return End(outcome, blocker["reason"], undecided, goal["turn"])

    def pause(self):
        self.project.ok("pause_goal", goal_id=self.id)

    def resume(self):
        self.project.ok("resume_goal", goal_id=self.id)

    def report(self):
        return self.project.ok("get_goal_report", goal_id=self.id)["document"]["text"]

    def close(self):
        if self.id:
            self.project.ok("clear_goal", goal_id=self.id)
