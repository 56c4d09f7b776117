"""Importing it raises ImportError if the processor cannot run `_native`."""
