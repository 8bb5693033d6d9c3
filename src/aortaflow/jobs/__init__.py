"""Long work in a child process, or a little at a time."""
