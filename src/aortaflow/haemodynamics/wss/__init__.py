"""The estimators of wall shear stress."""
