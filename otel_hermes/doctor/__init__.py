"""Finds out why nothing is being recorded."""
