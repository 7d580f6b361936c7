"""A tiny shop, with one bug for carve to find."""

from shop.cart import Cart
from shop.invoice import render

__all__ = ["Cart", "render"]
