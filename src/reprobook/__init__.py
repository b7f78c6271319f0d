"""ICML 2026, Reproduced: the library under the book's chapters."""
