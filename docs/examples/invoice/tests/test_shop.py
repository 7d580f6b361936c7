import unittest

from shop import Cart, render


class CartTests(unittest.TestCase):
    def test_subtotal(self):
        cart = Cart()
        cart.add("tea", 450, 2)
        self.assertEqual(cart.subtotal(), 900)

    def test_discount(self):
        cart = Cart()
        cart.add("kettle", 6000)
        self.assertEqual(cart.total(), 5700)


class InvoiceTests(unittest.TestCase):
    def test_euros(self):
        cart = Cart()
        cart.add("tea", 450)
        self.assertIn("€4.50", render(cart))

    def test_francs(self):
        cart = Cart("CHF")
        cart.add("tea", 450)
        self.assertIn("4.23", render(cart))
