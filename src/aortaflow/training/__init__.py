"""Training the U-Net. Only this needs torch."""
