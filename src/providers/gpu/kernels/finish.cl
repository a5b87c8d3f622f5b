// The epilogue of a product that a BLAS library has computed, in place.
KERNEL finish(TENSOR(y), int count, Divisor columns, EPILOGUE) {
  const int item = ITEM;
  if (item >= count) return;
  int row = item;
  const int column = split_off(&row, columns);
  STORE(REALS(y), item, FINISH(LOAD(REALS(y), item), column, item));
}
