def fine(days_late, cap=None):
    amount = max(0, days_late) * 0.25
    return min(amount, cap) if cap != None else amount
