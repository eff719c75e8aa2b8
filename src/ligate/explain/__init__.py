"""What explains a link, for ELF and Mach-O alike."""
