"""A verify command that visits several packages."""


def test_of_two_files_with_one_name_the_broken_one_gets_the_task(project):
    project.commit({"api/src/index.ts": "good\n", "web/src/index.ts": "BAD\n"})
    check = "! grep -Hn BAD src/index.ts"
    loop = project.finish(f"cd api && {check} && cd ../web && {check}", worker="echo good >web/src/index.ts")
    assert (loop["outcome"], loop["problems"]) == ("goal_met", [1, 0])
    assert [task["title"] for task in loop["tasks"]] == ["Fix 1 problem in web/src/index.ts"]
