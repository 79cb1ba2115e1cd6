"""Model families for ordinal targets, such as ratings and grades."""
