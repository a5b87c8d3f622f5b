// The variance is taken about the mean, in a pass of its own: the mean of the squares would cancel.
KERNEL layer_normalization(TENSOR(x), TENSOR(scale), TENSOR(bias), TENSOR(y), Rows rows, Nest all,
                           PerAxis scale_strides, PerAxis bias_strides, float epsilon) {
  SHARED float parts[GROUP_SIZE];
  const Place place = find_place(rows);
  Folding sum = start_folding(ADD);
  EACH_ELEMENT(i, place, rows) take(&sum, LOAD(REALS(x), place.start + i));
  const float mean = across_team(sum, parts, place, rows) / (float)rows.length;

  Folding squares = start_folding(ADD);
  EACH_ELEMENT(i, place, rows) {
    const float centred = LOAD(REALS(x), place.start + i) - mean;
    take(&squares, centred * centred);
  }
  const float deviation = sqrt(across_team(squares, parts, place, rows) / (float)rows.length + epsilon);

  EACH_ELEMENT(i, place, rows) {
    const int index = place.start + i;
    float result = (LOAD(REALS(x), index) - mean) / deviation;
    result *= LOAD(REALS(scale), offset_of(index, all, scale_strides));
    if (IS_GIVEN(bias)) result += LOAD(REALS(bias), offset_of(index, all, bias_strides));
    STORE(REALS(y), index, result);
  }
}
