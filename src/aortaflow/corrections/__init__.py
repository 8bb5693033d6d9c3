"""Background phase, velocity aliasing, directions and systole."""
