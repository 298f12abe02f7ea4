"""A worker that plays one scripted try for each task, and a small project with a number in it."""

import shlex

FILES = {
    "measure.sh": "cat left.txt right.txt | awk '{ sum += $1 } END { print sum, \"ms\" }'\n",
    "left.txt": "60\n",
    "right.txt": "40\n",
    "state.txt": "ok\n",
}
SUM = {"verify_command": "grep -qx ok state.txt", "metric": "sh measure.sh", "minimize": True}


def worker(scratch, tries):
    """`tries` maps each idea to its commands, for the tasks t1, t2 and so on. Later tasks change nothing."""
    cases = [
        f"t{number}) {commands}\necho {shlex.quote(f'Idea: {idea}')};;"
        for number, (idea, commands) in enumerate(tries.items(), 1)
    ]
    script = scratch / "worker.sh"
    keep_prompt = f'cat > {shlex.quote(str(scratch))}/"$LOOPD_TASK_ID.prompt"'
    script.write_text("\n".join(["set -e", keep_prompt, 'case "$LOOPD_TASK_ID" in', *cases, "esac\n"]))
    return f"sh {shlex.quote(str(script))}"


def kept(loop):
    return [each["idea"] for each in loop["metric"]["history"] if each["kept"]]


def reasons(loop):
    return {each["idea"]: each["why"] for each in loop["metric"]["history"] if not each["kept"]}


def commits(project, loop):
    return project.git("log", "--reverse", "--format=%s", f"HEAD..{loop['branch']}").splitlines()
