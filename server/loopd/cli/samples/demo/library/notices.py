def overdue(title, days):
    return title + u" is " + str(days) + u" days overdue"
