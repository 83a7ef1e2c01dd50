"""Per-face textures, their PCA (Eq. 1) and the UV atlas."""
