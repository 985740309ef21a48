"""The figures. Each takes a results table, or images, and an optional Axes, and returns its Figure."""
