def new_member(number):
    return {u"number": number, u"loans": list(), u"settings": dict()}
