"""Finished reports: writing them safely, opening, verifying, comparing and listing them."""
