"""The grid, the mask and the places of peaks in them."""
