"""Tools that already exist, led through the pipeline without their agent noticing."""
