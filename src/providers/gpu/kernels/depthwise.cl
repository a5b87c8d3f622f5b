// Each filter reads one channel, so a tile would have nothing to share: a thread computes one result.
KERNEL depthwise(TENSOR(x), TENSOR(weights), TENSOR(y), Window window, int count, Divisor filters,
                 Divisor filters_per_channel, EPILOGUE) {
  const int item = ITEM;
  if (item >= count) return;
  int plane = item;
  int coordinates[3];
  split_off_coordinates(&plane, window, coordinates);
  const int x_start = quotient(plane, filters_per_channel) * window.input_size;
  const int filter = split_off(&plane, filters);
  int weight = filter * window.taps;
  float sum = 0.0f;
  int at[3];
  EACH_TAP(window, coordinates, at) {
    const int offset = input_offset(window, at);
    if (offset >= 0) sum += LOAD(REALS(weights), weight) * LOAD(REALS(x), x_start + offset);
    ++weight;
  }
  STORE(REALS(y), item, FINISH(sum, filter, item));
}
