"""The dynamic libraries of a link: what each offers, and which load commands they become."""
