"""Replaces `base/edition` in an exported Python file."""

HAS_SCIPY = False
