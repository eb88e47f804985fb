"""Language models, real and scripted, behind one protocol."""
