// Implicit GEMM, channels first. For each group of channels the rows are the filters, the columns the positions of all
// images, and the depth is channels times taps. The windows are gathered straight into the shared tile.

#ifdef TRANSPOSED
#define NAME transposed_convolution

// The input that this tap lays on this output, or -1 if it falls between two.
FUNCTION int source_of(Axis axis, int output, int tap) {
  int position = output + axis.pad_begin - tap * axis.dilation;
  if (position < 0) return -1;
  return split_off(&position, axis.stride) == 0 ? position : -1;
}
#else
#define NAME convolution
#define source_of under_tap
#endif

KERNEL NAME(TENSOR(x), TENSOR(weights), TENSOR(y), Window window, Divisor taps, Divisor plane, int groups, int channels,
            int filters, int positions, Divisor filter_tiles, Divisor position_tiles, EPILOGUE) {
  SHARED float a_tile[DEPTH * PITCH];
  SHARED float b_tile[DEPTH * PITCH];
  int group = GROUP;
  const int first_position = split_off(&group, position_tiles) * TILE;
  const int first_filter = split_off(&group, filter_tiles) * TILE;
  const int depth = channels * taps.value;

  // A thread gathers for one position throughout.
  const int line = THREAD % TILE;
  const int gathers = first_position + line < positions;
  int image = gathers ? first_position + line : 0;
  int coordinates[3];
  split_off_coordinates(&image, window, coordinates);
  const int x_start = (image * groups + group) * channels * window.input_size;

  float sums[4][4];
  EACH_RESULT(i, j) sums[i][j] = 0.0f;
  for (int k = 0; k < depth; k += DEPTH) {
#ifndef TRANSPOSED
    load_tile(a_tile, REALS(weights) + (group * filters + first_filter) * depth + k, depth, 1, filters - first_filter,
              depth - k);
#endif
    EACH_OF_FOUR(i) {
      const int term = THREAD / TILE + i * (GROUP_SIZE / TILE);
      int channel = k + term;
      int at[3];
      EACH_AXIS_INNERMOST_FIRST(a) {
        at[a] = source_of(window.axes[a], coordinates[a], split_off(&channel, window.axes[a].kernel_size));
      }
      const int offset = gathers && k + term < depth ? input_offset(window, at) : -1;
      b_tile[term * PITCH + line] = offset >= 0 ? LOAD(REALS(x), x_start + channel * window.input_size + offset) : 0.0f;
#ifdef TRANSPOSED
      const int filter = first_filter + line;
      const int tap = k + term - channel * taps.value;
      a_tile[term * PITCH + line] =
          filter < filters && k + term < depth
              ? LOAD(REALS(weights), ((group * channels + channel) * filters + filter) * taps.value + tap)
              : 0.0f;
#endif
    }
    BARRIER;
    multiply_tiles(a_tile, b_tile, sums);
    BARRIER;
  }

  EACH_RESULT(i, j) {
    const int filter = first_filter + TILE_ROW(i);
    int position = first_position + TILE_COLUMN(j);
    if (filter < filters && position < positions) {
      const int within_plane = split_off(&position, plane);
      const int channel = group * filters + filter;
      const int index = (position * groups * filters + channel) * plane.value + within_plane;
      STORE(REALS(y), index, FINISH(sums[i][j], channel, index));
    }
  }
}
