"""The camera, the rasteriser and shading (Eq. 6)."""
