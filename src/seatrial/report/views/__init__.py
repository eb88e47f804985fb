"""What a report says, as blocks that text and Markdown both print."""
