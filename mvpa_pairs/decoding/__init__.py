"""Splits, the classifiers, ROI and searchlight decoding of contrasts and of classes, and permutations."""
