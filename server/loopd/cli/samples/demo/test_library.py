import unittest

from library import authors, barcodes, catalog, fines, isbn, loans


class LibraryTest(unittest.TestCase):
    def test_names_and_numbers(self):
        self.assertEqual(authors.display("Anonymous"), "Anonymous")
        self.assertEqual(barcodes.barcode(42), "LIB-000042")
        self.assertEqual(isbn.digits("978-0 00"), "978000")

    def test_lending(self):
        self.assertTrue(loans.is_open({"out": 1}))
        self.assertEqual(fines.fine(100, cap=5), 5)
        self.assertEqual(list(catalog.by_title([{"title": "Atlas"}])), ["Atlas"])
