def shelf(subject=None):
    return u"Unsorted" if subject == None else u"Shelf " + subject[0].upper()
