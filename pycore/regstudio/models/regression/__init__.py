"""Model families for a numeric target."""
