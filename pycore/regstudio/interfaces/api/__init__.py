"""The Python API. This file imports nothing, as the predict edition has only part of it."""
