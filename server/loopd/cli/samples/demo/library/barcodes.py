def barcode(number, branch=None):
    prefix = u"LIB" if branch == None else branch
    return prefix + u"-" + str(number).zfill(6)
