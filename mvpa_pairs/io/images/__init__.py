"""Images of any kind: opening them, their names, and where their values lie."""
