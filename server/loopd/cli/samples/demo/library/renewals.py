def may_renew(loan, hold=None):
    return hold == None and loan[u"renewals"] < 2
