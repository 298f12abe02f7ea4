"""Reading `[jobs]`, `[caps]` and `[notify]`."""

import pytest

from loopd.config import load_config
from loopd.domain.errors import Refusal
from loopd.engine.unattended.jobs import job_params, read_jobs, runnable_job
from loopd.engine.unattended.terms import terms_for

JOB = '[jobs.types]\ngoal = "No errors"\nverify_command = "mypy"\n'


@pytest.fixture
def read(tmp_path):
    def read(shared="", own=""):
        for name, text in ((".loopd.toml", shared), ("config.toml", own)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_jobs(tmp_path / "config.toml", tmp_path)

    return read


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (JOB + "max_iteration = 3", "Unknown key `max_iteration`. Did you mean `max_iterations`?"),
        (JOB + "max-iterations = 3", "Did you mean `max_iterations`?"),
        (JOB + 'schedul = "@daily"', "Did you mean `schedule`?"),
        (JOB.replace("verify_command", "verify"), "Did you mean `verify_command` or"),
        (JOB.replace('goal = "No errors"\n', ""), "The key `goal` is required."),
        (JOB + "max_iterations = true", "Bad key `max_iterations`"),
        (JOB + "cost_budget = -1", "Bad key `cost_budget`"),
        (JOB + "cost_budget = nan", "Bad key `cost_budget`"),
        (JOB + 'tasks = [{titel = "a"}]', "Did you mean `title`?"),
        (JOB + 'schedule = "0 2 * *"', "Bad key `schedule`: write minute, hour"),
        (JOB + "sandbox = false", "can only tighten the sandbox"),
    ],
)
def test_a_fault_is_named_with_its_file_and_spoils_no_other_job(tmp_path, read, text, words):
    jobs = read(f"{text}\n{JOB.replace('types', 'fine')}")
    with pytest.raises(Refusal) as refusal:
        runnable_job(jobs, "types")
    assert refusal.value.message.startswith(f"{tmp_path}/.loopd.toml: In the job `types`: ")
    assert words in refusal.value.message
    assert runnable_job(jobs, "fine").arguments == {"goal": "No errors", "verify_command": "mypy"}


@pytest.mark.parametrize("table", ["[caps]\nmax_iterations = 9", '[notify]\ncommand = "x"', "[agents.mine]"])
def test_only_the_user_sets_caps_notifications_and_agents(tmp_path, read, table):
    read(own=table)
    load_config(tmp_path / "config.toml", tmp_path)
    with pytest.raises(Refusal, match="A repository can't set"):
        read(shared=table)


def test_a_repositorys_job_replaces_the_users_whole(read):
    jobs = read(JOB, JOB + "isolate = true\n" + JOB.replace("types", "mine"))
    assert {name: job.is_shared for name, job in jobs.items()} == {"types": True, "mine": False}
    assert "isolate" not in jobs["types"].arguments
    with pytest.raises(Refusal, match="Did you mean `types`"):
        runnable_job(jobs, "type")


def test_a_job_is_the_same_however_it_is_laid_out_or_saved(read):
    digest = read(JOB)["types"].digest
    reordered = "# mine\n[jobs]\ntypes = {verify_command = 'mypy', goal = 'No errors'}\n"
    for text in (reordered, JOB.replace("\n", "\r\n").encode("utf-8-sig"), JOB.encode("utf-16")):
        assert read(text)["types"].digest == digest
    for text in (JOB.replace("mypy", "true"), JOB + 'schedule = "@daily"'):
        assert read(text)["types"].digest != digest


def test_options_replace_a_jobs_own_values(tmp_path, read):
    job = read(JOB + 'agent = "a"\nmodel = "p/m"\nworkdir = "api"\nisolate = true\ntasks = ["One"]')["types"]
    params = job_params(job, tmp_path, tmp_path / "docs", {"worker": "fix", "tracking_file": "PLAN.md"})
    assert (params.agent, params.model, params.worker, params.isolate) == (None, None, "fix", True)
    assert (params.workdir, params.tracking_file) == ("api", str(tmp_path / "docs/PLAN.md"))
    assert [task.title for task in params.tasks] == ["One"]
    with pytest.raises(Refusal, match="Did you mean `queue`"):
        job_params(job, tmp_path, tmp_path, {"queu": True})


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ("out/report.md", None),
        ("../report.md", "must be in its checkout"),
        ("link/report.md", "must be in its checkout"),
        (".git/config", "not hidden"),
        (".", "Name an ordinary file"),
        ("config.toml/report.md", "Name an ordinary file"),
        ("/dev/stdout", "Name an ordinary file"),
    ],
)
def test_where_a_repositorys_job_may_write_its_report(tmp_path, read, report, words):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    job = read(f'{JOB}report = "{report}"')["types"]
    params = job_params(job, tmp_path, tmp_path, {})
    if words is None:
        assert terms_for(tmp_path, params, job).report == str(tmp_path / report)
    else:
        with pytest.raises(Refusal, match=words):
            terms_for(tmp_path, params, job)
