from shop import money


def render(cart):
    lines = ["INVOICE", "-------"]
    for name, cents, count in cart.items:
        lines.append(f"{count} x {name}: {cents * count} cents")
    total = money.convert(cart.total(), cart.currency)
    lines.append("total: " + money.show(total, cart.currency))
    return "\n".join(lines)
