def is_open(loan):
    return loan.get(u"out") != None and loan.get(u"back") == None
