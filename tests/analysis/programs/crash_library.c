void fill(volatile unsigned long* to, unsigned long value, int count) {
  for (int i = 0; i < count; i++) to[i] = value; /* FILL */
}
