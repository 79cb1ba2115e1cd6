"""Model families and their solvers. They operate on arrays, never on tables or files."""
