"""Tasks that cross two or more of the other gyms."""
