def next_in_line(queue):
    waiting = list()
    for hold in queue:
        if hold.get(u"cancelled") == None:
            waiting.append(hold[u"member"])
    return waiting[0] if waiting else None
