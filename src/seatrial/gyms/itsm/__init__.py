"""An IT service desk: incidents, problems, changes and devices."""
