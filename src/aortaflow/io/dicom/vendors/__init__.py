"""How each scanner vendor stores velocity."""
