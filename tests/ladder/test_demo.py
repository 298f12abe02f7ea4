def test_the_demo_shows_the_ladder(loopd):
    done = loopd.run("demo", env={"TMPDIR": str(loopd.scratch)})
    assert done.returncode == 0, done.stdout
    assert "Fixed 6 by the fixer, 17 by learned rules, 15 by the worker" in done.stdout
