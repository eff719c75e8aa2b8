"""`ligate dyld_info`: what dyld reads of a Mach-O file, after the manual of Apple's tool."""
