"""The .rsmodel file: writing it, and verifying it before use."""
