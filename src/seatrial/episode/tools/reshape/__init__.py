"""The same tools under other names and formats. The world, its faults and the checks never notice."""
