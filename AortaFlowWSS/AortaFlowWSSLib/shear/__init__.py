"""Estimators of wall shear stress."""
