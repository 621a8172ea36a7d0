"""The databases that checked tables are copied into, a module for each."""
