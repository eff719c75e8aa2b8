"""What any linker needs, whatever its file format."""
