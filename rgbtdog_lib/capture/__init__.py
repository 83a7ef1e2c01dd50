"""From a photo, several photos or a video to 3D dogs."""
