"""What is measured on the wall and along the centreline."""
