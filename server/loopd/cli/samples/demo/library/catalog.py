def by_title(books):
    index = dict()
    for book in books:
        index.setdefault(book[u"title"], list()).append(book)
    return index
