"""Backbones, and the modules that fuse a view into them. Nothing here knows a circuit."""
