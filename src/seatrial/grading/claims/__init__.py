"""What a plain answer claims. `rule` compiles many patterns, so it is imported only when there is one to read."""
