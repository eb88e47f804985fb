"""`seatrial try`: a hunt on any command, with no suite to write."""
