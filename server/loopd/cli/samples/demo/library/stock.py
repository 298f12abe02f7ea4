def copies(books):
    counts = dict()
    for book in books:
        counts[book[u"isbn"]] = counts.get(book[u"isbn"], 0) + 1
    return counts
