"""BBTools' `.bbnet` network format."""
