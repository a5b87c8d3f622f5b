// Folds each row's elements, their magnitudes (power 1) or their squares (power 2).
KERNEL reduction(TENSOR(x), TENSOR(y), Rows rows, int fold, int power, float divisor, int takes_root) {
  SHARED float parts[GROUP_SIZE];
  const Place place = find_place(rows);
  Folding folding = start_folding(fold);
  EACH_ELEMENT(i, place, rows) {
    const float value = LOAD(REALS(x), place.start + offset_of(i, rows.elements, rows.element_strides));
    take(&folding, power == 0 ? value : power == 1 ? fabs(value) : value * value);
  }
  const float result = across_team(folding, parts, place, rows) / divisor;
  if (place.member == 0 && place.row < rows.count) STORE(REALS(y), place.row, takes_root ? sqrt(result) : result);
}
