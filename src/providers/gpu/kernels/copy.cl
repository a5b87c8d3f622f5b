// Copies a box from one layout to another.
KERNEL copy(TENSOR(x), TENSOR(y), int count, Nest box, PerAxis from, PerAxis to) {
  const int item = ITEM;
  if (item < count) ELEMENTS(WORD, y)[offset_of(item, box, to)] = ELEMENTS(WORD, x)[offset_of(item, box, from)];
}
