"""One module per step. Each has a `render_step` that returns the markup for the current state."""
