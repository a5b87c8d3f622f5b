// A group multiplies TILE x TILE results, DEPTH terms at a time. Each of its 16 x 16 threads keeps 4 x 4 results in
// registers, 16 apart, so that neighbouring threads read neighbouring banks and write neighbouring addresses.

#define DEPTH 16
// A tile is [DEPTH][PITCH]. The odd pitch keeps threads that run along the depth off each other's banks.
#define PITCH (TILE + 1)
#define TILE_ROW(i) (THREAD / 16 + 16 * (i))
#define TILE_COLUMN(j) (THREAD % 16 + 16 * (j))
#define EACH_OF_FOUR(i) UNROLL for (int i = 0; i < 4; ++i)
#define EACH_RESULT(i, j) EACH_OF_FOUR(i) EACH_OF_FOUR(j)

// Neighbouring threads take the axis that is contiguous in memory. What lies outside the matrix is 0.
FUNCTION void load_tile(IN_SHARED float* tile, GLOBAL const Real* matrix, int line_stride, int depth_stride, int lines,
                        int depth) {
  EACH_OF_FOUR(i) {
    const int element = THREAD + GROUP_SIZE * i;
    const int line = depth_stride == 1 ? element / DEPTH : element % TILE;
    const int k = depth_stride == 1 ? element % DEPTH : element / TILE;
    tile[k * PITCH + line] = line < lines && k < depth ? LOAD(matrix, line * line_stride + k * depth_stride) : 0.0f;
  }
}

// Each tile's terms are summed by themselves first, which quarters the rounding error of a long sum.
FUNCTION void multiply_tiles(IN_SHARED const float* rows, IN_SHARED const float* columns, float sums[4][4]) {
  float recent[4][4];
  EACH_RESULT(i, j) recent[i][j] = 0.0f;
  for (int k = 0; k < DEPTH; ++k) {
    float a[4];
    float b[4];
    EACH_OF_FOUR(i) {
      a[i] = rows[k * PITCH + TILE_ROW(i)];
      b[i] = columns[k * PITCH + TILE_COLUMN(i)];
    }
    EACH_RESULT(i, j) recent[i][j] += a[i] * b[j];
  }
  EACH_RESULT(i, j) sums[i][j] += recent[i][j];
}

// Where an operand's matrices lie.
typedef struct {
  PerAxis batch;
  int row;
  int column;
} Matrices;
