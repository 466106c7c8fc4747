"""The example that `stepwell demo` runs: a library lends a book from another branch."""
