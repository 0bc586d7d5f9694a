"""Thin mappings from the files that people download onto the one table reader."""
