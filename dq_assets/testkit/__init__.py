"""Test the models, a change, and the checks themselves."""
