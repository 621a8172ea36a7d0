"""How each command's answer is printed: as text, or as JSON."""
