"""Figures: their style, their drawing, and the plots themselves."""
