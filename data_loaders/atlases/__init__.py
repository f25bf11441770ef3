"""Atlas images and their labels."""
