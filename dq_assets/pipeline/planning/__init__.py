"""Decide what a table is to be built from, which days, and why. It runs no query over rows, and changes nothing."""
