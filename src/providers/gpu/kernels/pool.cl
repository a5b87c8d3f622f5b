// A thread computes one maximum or one average.
KERNEL pool(TENSOR(x), TENSOR(y), Window window, int count, int averages, int counts_padding) {
  const int item = ITEM;
  if (item >= count) return;
  int plane = item;
  int coordinates[3];
  split_off_coordinates(&plane, window, coordinates);
  float result = averages ? 0.0f : -INFINITE;
  int covered = 0;
  int at[3];
  EACH_TAP(window, coordinates, at) {
    const int offset = input_offset(window, at);
    if (offset >= 0) {
      const float value = LOAD(REALS(x), plane * window.input_size + offset);
      result = averages ? result + value : larger(result, value);
    }
    // What hangs over the padding never counts.
    int is_padded = counts_padding;
    EACH_AXIS_INNERMOST_FIRST(a) is_padded &= at[a] < window.axes[a].input + window.axes[a].pad_end;
    covered += offset >= 0 || is_padded;
  }
  STORE(REALS(y), item, averages && covered > 1 ? result / (float)covered : result);
}
