from shop.discounts import best_discount


class Cart:
    def __init__(self, currency="EUR"):
        self.currency = currency
        self.items = []

    def add(self, name, cents, count=1):
        if count < 1:
            raise ValueError("count must be positive")
        self.items.append((name, cents, count))

    def subtotal(self):
        return sum(cents * count for _, cents, count in self.items)

    def total(self):
        subtotal = self.subtotal()
        return subtotal - best_discount(subtotal)
