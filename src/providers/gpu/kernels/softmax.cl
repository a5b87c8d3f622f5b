#ifdef LOGARITHM
#define NAME log_softmax
#else
#define NAME softmax
#endif

KERNEL NAME(TENSOR(x), TENSOR(y), Rows rows) {
  SHARED float parts[GROUP_SIZE];
  const Place place = find_place(rows);
  const int stride = rows.element_strides.along[0];
  Folding most = start_folding(MAXIMUM);
  EACH_ELEMENT(i, place, rows) take(&most, LOAD(REALS(x), place.start + i * stride));
  const float shift = across_team(most, parts, place, rows);
#define SHIFTED(i) (LOAD(REALS(x), place.start + (i) * stride) - shift)

  Folding sum = start_folding(ADD);
#ifdef LOGARITHM
  // The weights of 1 are counted apart: beside them the logarithm would lose a small remainder.
  Folding ones = start_folding(ADD);
  EACH_ELEMENT(i, place, rows) {
    const float shifted = SHIFTED(i);
    take(&ones, shifted == 0.0f ? 1.0f : 0.0f);
    take(&sum, shifted == 0.0f ? 0.0f : exp(shifted));
  }
  const float further_ones = across_team(ones, parts, place, rows) - 1.0f;
  const float logarithm = log1p(across_team(sum, parts, place, rows) + further_ones);
  EACH_ELEMENT(i, place, rows) STORE(REALS(y), place.start + i * stride, SHIFTED(i) - logarithm);
#else
  EACH_ELEMENT(i, place, rows) take(&sum, exp(SHIFTED(i)));
  const float total = across_team(sum, parts, place, rows);
  EACH_ELEMENT(i, place, rows) STORE(REALS(y), place.start + i * stride, exp(SHIFTED(i)) / total);
#endif
}
