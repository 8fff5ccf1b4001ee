"""`offturn run`, which runs one chat client through a proxy of its own and prints a receipt."""
