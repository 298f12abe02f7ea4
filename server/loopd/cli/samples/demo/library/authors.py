def display(first, last=None):
    return first if last == None else last + u", " + first
