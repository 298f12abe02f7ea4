def shape(plan):
    """Each task as id, `x` if done, `?` if optional, and `<` with what it needs."""
    return " ".join(
        task.id + "x" * task.done + "?" * task.optional + ("<" + ",".join(task.needs) if task.needs else "")
        for task in plan.tasks
    )
