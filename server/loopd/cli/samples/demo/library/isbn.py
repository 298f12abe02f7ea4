def digits(isbn):
    return isbn.replace(u"-", u"").replace(u" ", u"")
