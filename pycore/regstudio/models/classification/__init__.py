"""Model families for unordered classes."""
