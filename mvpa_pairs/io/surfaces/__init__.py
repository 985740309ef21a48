"""The formats of surface data, and the meshes that they lie on."""
