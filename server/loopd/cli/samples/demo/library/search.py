def matches(book, word=None):
    return word == None or word.lower() in book[u"title"].lower()
