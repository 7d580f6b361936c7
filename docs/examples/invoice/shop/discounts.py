# From this subtotal on, this many percent off.
TIERS = [
    (10_000, 10),
    (5_000, 5),
]


def best_discount(subtotal):
    for threshold, percent in TIERS:
        if subtotal >= threshold:
            return subtotal * percent // 100
    return 0
