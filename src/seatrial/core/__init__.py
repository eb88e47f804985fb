"""The nouns and the small protocols. Imports nothing else of Seatrial's."""
