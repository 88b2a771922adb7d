"""One module for each form in which people have their images."""
