"""Builders of decision trees."""
