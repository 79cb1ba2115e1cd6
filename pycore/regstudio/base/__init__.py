"""The lowest layer: errors, formatting, settings, arrays, memory, files and parallel tasks."""
