"""Motion capture, retargeting, authored gaits and the pose prior (Eq. 2 to 4)."""
