// A group takes TILE queries and TILE columns of the result, and streams the softmax over tiles of keys, so the scores
// never reach global memory.

// The 16 threads that share a row each bring a part.
#define PARTS 17

KERNEL attention(TENSOR(query), TENSOR(key), TENSOR(value), TENSOR(mask), TENSOR(y), Nest heads, Matrices q, Matrices k,
                 Matrices v, Matrices m, Matrices out, int queries, int keys, int depth, int width, float scale,
                 int zeroes_nan_weights, Divisor query_tiles, Divisor width_tiles) {
  SHARED float a_tile[DEPTH * PITCH];
  SHARED float b_tile[DEPTH * PITCH];
  SHARED float weights[TILE * PITCH];
  SHARED float parts[TILE * PARTS];
  int head = GROUP;
  const int first_column = split_off(&head, width_tiles) * TILE;
  const int first_query = split_off(&head, query_tiles) * TILE;
  const int q_start = offset_of(head, heads, q.batch) + first_query * q.row;
  const int k_start = offset_of(head, heads, k.batch);
  const int v_start = offset_of(head, heads, v.batch) + first_column * v.column;
  const int m_start = offset_of(head, heads, m.batch);

  float sums[4][4];
  float highest[4];
  float totals[4];
  EACH_RESULT(i, j) sums[i][j] = 0.0f;
  EACH_OF_FOUR(i) {
    highest[i] = -INFINITE;
    totals[i] = 0.0f;
  }

  for (int first_key = 0; first_key < keys; first_key += TILE) {
    float scores[4][4];
    EACH_RESULT(i, j) scores[i][j] = 0.0f;
    for (int d = 0; d < depth; d += DEPTH) {
      load_tile(a_tile, REALS(query) + q_start + d * q.column, q.row, q.column, queries - first_query, depth - d);
      load_tile(b_tile, REALS(key) + k_start + first_key * k.column + d * k.row, k.column, k.row, keys - first_key,
                depth - d);
      BARRIER;
      multiply_tiles(a_tile, b_tile, scores);
      BARRIER;
    }

    EACH_OF_FOUR(i) {
      const int row = first_query + TILE_ROW(i);
      float most = -INFINITE;
      EACH_OF_FOUR(j) {
        const int column = first_key + TILE_COLUMN(j);
        float score = column < keys ? scale * scores[i][j] : -INFINITE;
        if (IS_GIVEN(mask) && row < queries && column < keys)
          score += LOAD(REALS(mask), m_start + row * m.row + column * m.column);
        scores[i][j] = score;
        most = score > most ? score : most;
      }
      parts[TILE_ROW(i) * PARTS + THREAD % 16] = most;
    }
    BARRIER;

    EACH_OF_FOUR(i) {
      float most = highest[i];
      for (int part = 0; part < 16; ++part) most = larger(most, parts[TILE_ROW(i) * PARTS + part]);
      const float correction = most == highest[i] ? 1.0f : exp(highest[i] - most);
      highest[i] = most;
      totals[i] *= correction;
      EACH_OF_FOUR(j) {
        // While every key so far is hidden, the weights are 0 and not NaN: a later key may still be seen.
        const float weight = exp(scores[i][j] - (most == -INFINITE ? 0.0f : most));
        totals[i] += weight;
        sums[i][j] *= correction;
        weights[TILE_COLUMN(j) * PITCH + TILE_ROW(i)] = weight != weight ? 0.0f : weight;
      }
    }

    for (int part = 0; part < TILE && first_key + part < keys; part += DEPTH) {
      load_tile(b_tile, REALS(value) + v_start + (first_key + part) * v.row, v.column, v.row, width - first_column,
                keys - first_key - part);
      BARRIER;
      multiply_tiles(weights + part * PITCH, b_tile, sums);
      BARRIER;
    }
  }

  EACH_OF_FOUR(i) parts[TILE_ROW(i) * PARTS + THREAD % 16] = totals[i];
  BARRIER;
  const int y_start = offset_of(head, heads, out.batch);
  EACH_OF_FOUR(i) {
    float total = 0.0f;
    for (int part = 0; part < 16; ++part) total += parts[TILE_ROW(i) * PARTS + part];
    const float factor = keys == 0 || (zeroes_nan_weights && !(total > 0.0f)) ? 0.0f : 1.0f / total;
    const int row = first_query + TILE_ROW(i);
    EACH_OF_FOUR(j) {
      const int column = first_column + TILE_COLUMN(j);
      if (row < queries && column < width)
        STORE(REALS(y), y_start + row * out.row + column * out.column, sums[i][j] * factor);
    }
  }
}
