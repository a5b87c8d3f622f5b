// Turns squares round in shared memory, so that both the loads and the stores coalesce. Columns are contiguous in x,
// and rows in y.
KERNEL transpose(TENSOR(x), TENSOR(y), Nest batch, PerAxis from, PerAxis to, int rows, int columns, int x_row_stride,
                 int y_column_stride, Divisor row_squares, Divisor column_squares) {
  SHARED WORD square[SQUARE * (SQUARE + 1)];
  int matrix = GROUP;
  const int first_column = split_off(&matrix, column_squares) * SQUARE;
  const int first_row = split_off(&matrix, row_squares) * SQUARE;
  GLOBAL const WORD* source = ELEMENTS(WORD, x) + offset_of(matrix, batch, from) + first_column;
  GLOBAL WORD* target = ELEMENTS(WORD, y) + offset_of(matrix, batch, to) + first_row;
  const int along = THREAD % SQUARE;
  for (int across = THREAD / SQUARE; across < SQUARE; across += GROUP_SIZE / SQUARE) {
    if (first_row + across < rows && first_column + along < columns)
      square[across * (SQUARE + 1) + along] = source[(first_row + across) * x_row_stride + along];
  }
  BARRIER;
  for (int across = THREAD / SQUARE; across < SQUARE; across += GROUP_SIZE / SQUARE) {
    if (first_row + along < rows && first_column + across < columns)
      target[(first_column + across) * y_column_stride + along] = square[along * (SQUARE + 1) + across];
  }
}
