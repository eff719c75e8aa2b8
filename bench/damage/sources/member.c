int member(void) { return 2; }
