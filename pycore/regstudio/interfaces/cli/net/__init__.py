"""BBTools' networks: `.bbnet` files, and a replacement for its regression trainer."""
