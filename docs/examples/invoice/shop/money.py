"""Amounts are whole cents."""

SYMBOLS = {"EUR": "€", "USD": "$"}
RATES = {"EUR": 1.0, "USD": 1.08, "CHF": 0.94}


def convert(cents, currency):
    return round(cents * RATES[currency])


def show(cents, currency):
    whole, rest = divmod(abs(cents), 100)
    sign = "-" if cents < 0 else ""
    return f"{sign}{SYMBOLS[currency]}{whole}.{rest:02d}"
