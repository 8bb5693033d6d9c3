"""Results as tables, meshes and files."""
