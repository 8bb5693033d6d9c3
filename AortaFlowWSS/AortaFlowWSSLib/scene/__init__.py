"""Results to and from MRML nodes."""
