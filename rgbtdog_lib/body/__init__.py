"""The skeleton, the shape space and linear blend skinning."""
