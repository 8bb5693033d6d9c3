"""One quantity to a function: WSS, flow, pulse wave and streamlines."""
