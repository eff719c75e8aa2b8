"""`-r`: combine objects into one object."""
