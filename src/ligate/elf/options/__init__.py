"""The options of `ld.ligate`, a topic a module: its settings, its options and its `-z` keywords."""
