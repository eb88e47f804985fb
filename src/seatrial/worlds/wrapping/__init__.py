"""Tools that already exist, put behind the door without their agent noticing."""
