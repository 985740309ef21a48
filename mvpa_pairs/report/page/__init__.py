"""The HTML page, and the tables on it."""
