"""One module for each format that `seatrial import` reads. Each turns its records into Seatrial's rows."""
