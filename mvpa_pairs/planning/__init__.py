"""What a study of some size could tell: forecasts, and the recovery matrix."""
