"""The mean knee, the bones' shape models and the common meshes."""
