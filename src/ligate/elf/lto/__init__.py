"""Link-time optimization through the GNU plugin interface. Imported only for intermediate code."""
