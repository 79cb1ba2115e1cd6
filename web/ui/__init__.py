"""The user interface. It runs on MicroPython and contains no numerical code."""
